"""Documents, and the readers of each file layout."""
