"""This package searches the tokenized corpus, for a concordance or for a word's dispersion."""
