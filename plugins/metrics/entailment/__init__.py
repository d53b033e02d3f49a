"""Metrics that ask an entailment model. That model only measures: nothing steers or selects by it."""
