"""This package defines a config's keys and presets, reads it from YAML, and explains the mistakes in it."""
