"""HTML pages, and Common Crawl's WET files."""
