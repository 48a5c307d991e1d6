"""To be written."""

from collections.abc import Iterator

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.faults import Faults


def is_arrow(head: bytes) -> bool:
    return False


def read_arrow(stream: Stream, settings: CorpusConfig, faults: Faults, room: int) -> Iterator[bytes]:
    yield from ()
