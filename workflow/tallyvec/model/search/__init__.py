"""This package looks up words' vectors, and searches for their nearest neighbours."""
