"""This package splits documents into tokens, and spells queries and stop words as those tokens are spelled."""
