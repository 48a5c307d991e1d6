"""This package handles the values of documents' fields: as text, as dates, by type, and in conditions."""
