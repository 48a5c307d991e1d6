"""The svd stage plans the decomposition of the PPMI matrix, and stores U and the singular values."""
