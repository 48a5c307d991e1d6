"""This package reads TEI and other XML."""
