"""To be written."""

from tallyvec.config import CorpusConfig


def doubts_about(head: str, settings: CorpusConfig) -> list[str]:
    return []
