"""The phrases stage, which joins listed or statistically detected phrases into single tokens."""
