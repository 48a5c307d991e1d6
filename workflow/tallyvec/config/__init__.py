"""The settings of a run: their keys, the YAML file, the kinds of value, and messages for mistakes."""
