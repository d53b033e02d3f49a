"""The `best-of` generator, and what it chooses by."""
