"""The vectors stage makes the word vectors, from the SVD and from subwords."""
