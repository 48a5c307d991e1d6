"""This module has moved."""

# ruff: noqa: F401
from tallyvec.corpus.files.source_file import SourceFile
