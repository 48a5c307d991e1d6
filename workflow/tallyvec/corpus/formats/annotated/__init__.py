"""CoNLL-U and subtitles."""
