"""This package writes one HTML page about a run. Its modules make the JSON that the scripts in `page/` draw."""
