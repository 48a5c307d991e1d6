"""MediaWiki dumps, and the output of wikiextractor."""
