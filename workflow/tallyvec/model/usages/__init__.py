"""A word's usages, one for each document, and their regression on the documents' fields."""
