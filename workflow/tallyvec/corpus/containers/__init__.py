"""Compression and archives: from a file to the plain files within it."""
