"""Cutting a corpus into small parts, and reading those back."""

import numpy as np

from helpers import constants
from tallyvec.stages.tokenize.parts import read_part, read_parts
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder


def parts_of(size):
    """Parts of this many ids, wherever that falls in a document."""

    def a_line_at_a_time(blocks):
        for block in blocks:
            yield from (np.frombuffer(bytearray(line), np.uint8) for line in block.tobytes().splitlines(keepends=True))

    return constants({"stages.tokenize.parts.PART_IDS": size, "stages.tokenize.parts._batches": a_line_at_a_time})


def stored_parts(project, stage):
    """Each part's tokens, with "" for an edge."""
    [result] = project.output.glob(f"{stage}/*/result.json")
    store = Store(str(project.output))
    parts = read_parts(store, NodeFolder(f"{stage}/{result.parent.name}"))
    read = (read_part(store, part) for part in parts)
    return [words.take(ids.astype(np.int64)).text.tobytes().decode().split("\n")[:-1] for words, ids in read]
