"""This package reads the files of word processors and spreadsheet programs."""
