"""To be written."""

from collections.abc import Iterable, Iterator

from tallyvec.config import CorpusConfig
from tallyvec.corpus.formats.faults import Faults


def stripped(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults, is_plain: bool) -> Iterator[bytes]:
    yield from blocks
