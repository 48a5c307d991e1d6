"""Slices of the corpus: which there are, their counts, and their words' usages."""
