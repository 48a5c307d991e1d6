"""A finished run: queries, collocations, evaluation, export and the report. All of it reads block by block."""
