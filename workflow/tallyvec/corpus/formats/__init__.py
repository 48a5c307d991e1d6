"""This package holds a reader for each format. `batches.py` defines their interface, and `catalog.py` lists them."""
