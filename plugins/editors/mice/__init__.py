"""The `mice` editor, its infiller and its trainer."""
