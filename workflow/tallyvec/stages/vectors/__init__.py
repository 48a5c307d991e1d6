"""The word vectors, from the SVD and from subwords."""
