"""Which files the corpus is made of, on a disk or at a URL, and opening them."""
