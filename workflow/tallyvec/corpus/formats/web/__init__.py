"""This package reads HTML pages and Common Crawl's WET files, and removes HTML and URLs from any text."""
