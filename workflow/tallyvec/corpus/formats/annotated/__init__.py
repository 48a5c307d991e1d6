"""This package reads CoNLL-U treebanks, vertical files, word/TAG text and subtitles."""
