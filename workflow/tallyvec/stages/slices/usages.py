"""Each word's usages, and its vector in each slice."""

from tallyvec.config import Config
from tallyvec.engine.node import AnyNode
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.stages.vocab import Vocab


def usage_nodes(slices: Slices, vocab: Vocab, vectors: Vectors, config: Config) -> list[AnyNode]:
    return []
