"""Tools for people who write plugins and schemas."""
