"""These modules read books and articles, as PDF or EPUB."""
