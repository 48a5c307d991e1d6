"""Readers of Parquet and Arrow. pyarrow is optional and slow to import, so functions import it when they are called."""
