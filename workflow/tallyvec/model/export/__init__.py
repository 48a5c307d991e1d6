"""This package writes a model in other tools' file formats, and draws pictures of it."""
