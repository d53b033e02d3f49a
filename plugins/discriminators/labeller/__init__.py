"""The labeller: what `sctg label` uses. It reads a finished document both ways, and is never used as a judge."""
