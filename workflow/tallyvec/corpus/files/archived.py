"""This module has moved."""

# ruff: noqa: F401
from tallyvec.corpus.files.archive_members import MemberChoice, is_archive
