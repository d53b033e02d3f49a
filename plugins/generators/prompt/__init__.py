"""The `prompt` generator and its trainer."""
