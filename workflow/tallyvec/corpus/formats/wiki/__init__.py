"""Readers of MediaWiki dumps and of wikiextractor's output."""
