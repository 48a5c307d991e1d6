"""This module has moved."""

# ruff: noqa: F401
from tallyvec.corpus.files.list_corpus import Corpus, changed_files, list_corpus, named_file
from tallyvec.corpus.files.listing import LeftOut, left_out_line
from tallyvec.corpus.files.open_file import has_changed, open_file, open_location
from tallyvec.corpus.files.source_file import SourceFile
