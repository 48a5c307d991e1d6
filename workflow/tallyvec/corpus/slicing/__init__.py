"""This package decides which slice a document is in, from a field's value, a date or a file's name."""
