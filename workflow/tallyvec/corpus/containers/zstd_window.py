"""This module has moved."""

# ruff: noqa: F401, I001
from tallyvec.corpus.containers.decompression import DEFAULT_ZSTD_WINDOW as USUAL_WINDOW, zstd
