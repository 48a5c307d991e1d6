"""This package handles the values of documents' fields."""
