"""Looking up words' vectors, and searching for their nearest neighbours."""
