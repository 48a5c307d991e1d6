"""The phrases stage joins listed or statistically detected phrases into single tokens."""
