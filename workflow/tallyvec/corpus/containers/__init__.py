"""This package unpacks compressed files and archives into the plain files within them, starting at `members`."""
