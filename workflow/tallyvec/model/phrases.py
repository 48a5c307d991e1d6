"""A run's phrases, for joining them in new texts."""

from collections.abc import Iterable, Sequence

from tallyvec.corpus.tokenizers.normalize import JOINER


class Phrasebook:
    """The phrases of one pass."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._phrases = {tuple(line.split(" ")) for line in lines}
        self._longest: dict[str, int] = {}  # by first word
        for phrase in self._phrases:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))

    def join(self, tokens: Sequence[str]) -> list[str]:
        """From left to right, the longest phrase first."""
        joined = []
        at = 0
        while at < len(tokens):
            span = min(self._longest.get(tokens[at], 1), len(tokens) - at)
            while span > 1 and tuple(tokens[at : at + span]) not in self._phrases:
                span -= 1
            joined.append(JOINER.join(tokens[at : at + span]) if span > 1 else tokens[at])
            at += span
        return joined
