"""This package scores how strongly words go together."""
