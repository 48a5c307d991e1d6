"""The config of a run: its keys, its presets, reading it from YAML, and the messages for mistakes in it."""
