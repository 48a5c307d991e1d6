"""An axis runs between two sets of words. Other words are projected on it, or tested for an association."""
