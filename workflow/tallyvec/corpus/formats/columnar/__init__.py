"""This package reads Parquet and Arrow. pyarrow is optional and slow to import, so it is imported when needed."""
