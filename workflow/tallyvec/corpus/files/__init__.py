"""This package turns `corpus.paths` into a list of files, and opens them. `list_corpus` takes these steps in order.

1. `list_local` or `list_remote` fills a `listing` for each entry, without hidden files and those of `corpus.exclude`.
2. `skip_unlisted` and `skip_metadata` leave out what lies in a dataset's folder but is not its data.
3. `refuse_split_archives` and `refuse_copies` stop at files that would give wrong counts.

A task then reads each `source_file` through `open_file`. In a zip or tar, `archive_members` repeats steps 1 and 2.
"""
