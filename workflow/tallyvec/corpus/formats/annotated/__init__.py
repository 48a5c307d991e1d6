"""This package reads CoNLL-U treebanks and subtitles."""
