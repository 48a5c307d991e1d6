"""This package streams a co-occurrence matrix that was made elsewhere, and reads its words."""
