"""This package reads CSV and TSV: it finds a table's layout, splits its rows, and reads its cells."""
