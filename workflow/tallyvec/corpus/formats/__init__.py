"""A reader for each format: from a plain file to its documents."""
