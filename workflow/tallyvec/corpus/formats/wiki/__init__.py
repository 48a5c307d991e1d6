"""This package reads MediaWiki dumps and wikiextractor's output."""
