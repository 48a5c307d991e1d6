"""This package finds a corpus's files, and reads them as tokens. docs/reference/formats.md says what is read."""
