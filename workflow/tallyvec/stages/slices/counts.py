"""Each slice's own counts and PPMI."""

from tallyvec.config import Config
from tallyvec.engine.node import AnyNode
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.vocab import Vocab


def counting_nodes(slices: Slices, vocab: Vocab, config: Config) -> list[AnyNode]:
    return [slices]
