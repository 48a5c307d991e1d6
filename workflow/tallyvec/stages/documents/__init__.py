"""The documents stage numbers the corpus's documents, and stores the place, length and fields of each."""
