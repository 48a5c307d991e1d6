"""One self-contained HTML page about a run. These modules make its JSON, from which `page/` draws it."""
