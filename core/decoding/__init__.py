"""The one decode loop, and the points at which a generator steers it."""
