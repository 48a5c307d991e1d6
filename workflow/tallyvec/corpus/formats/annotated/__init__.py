"""Readers of CoNLL-U treebanks and of subtitles."""
