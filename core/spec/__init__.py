"""Pipeline specs, and the registry of plugins that they name."""
