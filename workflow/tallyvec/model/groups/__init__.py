"""A group is the set of documents whose fields meet some conditions. Its arrays are computed when first needed."""
