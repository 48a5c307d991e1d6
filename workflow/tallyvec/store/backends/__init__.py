"""A backend reads, writes, lists and deletes whole files for `Store`, on a local disk or at a URL."""
