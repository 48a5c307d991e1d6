"""This package turns new texts into tokens and vectors."""
