"""This package searches the tokenized corpus, and turns new texts into tokens and vectors."""
