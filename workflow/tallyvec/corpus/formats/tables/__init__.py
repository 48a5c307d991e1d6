"""CSV and TSV: finding a table's layout, splitting its rows, and reading its cells."""
