"""The slicecounts stage counts each slice by itself."""
