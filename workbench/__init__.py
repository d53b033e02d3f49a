"""The page behind `sctg serve`, and the server that joins it to the engine."""
