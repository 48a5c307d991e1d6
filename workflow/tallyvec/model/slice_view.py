# type: ignore
"""Temporary: the features are moving to `StoredSlice`."""

from tallyvec.model.stored.slice import StoredSlice

SliceView = StoredSlice


def only_rows(vocabulary, vectors, rows):
    return vocabulary.subset(rows), vectors.subset(rows)
