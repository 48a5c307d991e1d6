"""Joining phrases in the token ids."""
