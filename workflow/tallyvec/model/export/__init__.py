"""A model in other tools' file formats, and as a picture."""
