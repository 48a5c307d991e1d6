"""The readers of corpus formats. `batches.py` defines their interface, and `catalog.py` lists them."""
