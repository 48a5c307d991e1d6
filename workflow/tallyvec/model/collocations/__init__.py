"""Words that occur together, and measures of their association."""
