"""The svd stage."""
