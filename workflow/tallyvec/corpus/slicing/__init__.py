"""Deciding which slice a document is in, from a field or a date."""
