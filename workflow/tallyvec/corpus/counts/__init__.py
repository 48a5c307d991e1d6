"""Co-occurrence counts that were made elsewhere, and their words: a streaming reader a format."""
