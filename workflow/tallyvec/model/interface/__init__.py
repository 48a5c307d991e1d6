"""Temporary: what the commands still import."""
