"""The writers' workbench: a local page over the engine."""
