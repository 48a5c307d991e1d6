"""This module has moved."""

# ruff: noqa: F401
from tallyvec.corpus.files.open_file import FileCheck
