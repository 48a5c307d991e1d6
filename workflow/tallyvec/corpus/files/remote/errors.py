"""This module has moved."""

# ruff: noqa: F401
from tallyvec.corpus.files.remote_errors import retry_remote as patiently
