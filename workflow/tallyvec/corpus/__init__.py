"""Files to shards to documents to tokens. docs/reference/formats.md says what is read, and how."""
