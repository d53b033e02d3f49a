"""The judge, its trainer, and the metrics that go by its labels."""
