"""Joining a run's phrases in the tokens of a new text."""

from collections.abc import Iterable, Iterator

from tallyvec.corpus.tokenizers.normalize import JOINER


class Phrasebook:
    """The phrases that one pass of the phrases stage joined."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._phrases = {tuple(line.split(" ")) for line in lines}
        self._longest: dict[str, int] = {}  # for each first word, the length of its longest phrase
        for phrase in self._phrases:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))
        self._reach = max(self._longest.values(), default=1) - 1  # the most tokens after a phrase's first

    def join(self, blocks: Iterable[list[str]]) -> Iterator[list[str]]:
        """Join the phrases in a stream of tokens: from left to right, the longest first, also across two blocks."""
        pending: list[str] = []
        for block in blocks:
            tokens = pending + block
            joined, end = self._joined(tokens, len(tokens) - self._reach)
            pending = tokens[end:]
            yield joined
        yield self._joined(pending, len(pending))[0]

    def _joined(self, tokens: list[str], stop: int) -> tuple[list[str], int]:
        """Return the words and phrases that start before `stop`, and the position where the last of them ends."""
        joined = []
        at = 0
        while at < stop:
            span = min(self._longest.get(tokens[at], 1), len(tokens) - at)
            while span > 1 and tuple(tokens[at : at + span]) not in self._phrases:
                span -= 1
            joined.append(JOINER.join(tokens[at : at + span]) if span > 1 else tokens[at])
            at += span
        return joined, at
