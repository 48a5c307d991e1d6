"""Cutting a corpus into small parts, and reading those back."""

from unittest import mock

import numpy as np

from tallyvec.stages.tokenize import parts as part_files
from tallyvec.stages.tokenize.parts import read_part, read_parts
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder


def parts_of(size):
    """Return a context in which a part ends after this many ids, even inside a document."""

    def a_line_at_a_time(blocks):
        for block in blocks:
            yield from (np.frombuffer(bytearray(line), np.uint8) for line in block.tobytes().splitlines(keepends=True))

    return mock.patch.multiple(part_files, PART_IDS=size, _batches=a_line_at_a_time)


def stored_parts(project, stage):
    """Return each part's tokens, with an empty string for a document boundary."""
    [result] = project.output.glob(f"{stage}/*/result.json")
    store = Store(str(project.output))
    parts = read_parts(store, NodeFolder(f"{stage}/{result.parent.name}"))
    read = (read_part(store, part) for part in parts)
    return [words.take(ids.astype(np.int64)).text.tobytes().decode().split("\n")[:-1] for words, ids in read]
