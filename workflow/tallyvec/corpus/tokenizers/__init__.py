"""Tokenizers, which split documents into tokens, and the normalisation that is shared with queries."""
