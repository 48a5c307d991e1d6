"""Readers of HTML pages and of Common Crawl's WET files, and the removal of HTML and URLs from any text."""
