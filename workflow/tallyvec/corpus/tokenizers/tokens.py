"""A stream of text to its tokens, a token a line, as the config's `tokenize` section says."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tallyvec.config import Config, TokenizeConfig
from tallyvec.corpus.cuts import CutRule, between_tokens, character_start, sliced
from tallyvec.corpus.tokenizers.normalize import normalize, without_soft_hyphens
from tallyvec.corpus.tokenizers.plugins import Segment
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import UNSTABLE, UPPER, cut_points
from tallyvec.kernels.splitting import NO_TOKEN, Splitter, survey

LINE_PIECE = 1 << 14  # a segmenter is given at most this many bytes at a time
_LINE_ENDS = re.compile(rb"([\n\x1e\x1f])")
_SEGMENTED_BYTES = 1 << 15


@dataclass
class Spacing:
    unspaced: int = 0  # characters seen of scripts that are written without spaces


@dataclass(frozen=True)
class Tokenizer:
    settings: TokenizeConfig
    document: str
    segmenter: Segmenter | None

    @classmethod
    def of(cls, config: Config) -> "Tokenizer":
        settings = config.tokenize
        segmenter = None
        if settings.tokenizer not in ("words", "whitespace"):
            segmenter = Segmenter(
                settings.tokenizer, tuple(settings.pos or ()), settings.punctuation == "keep", config.base
            ).pinned()
        return cls(settings, config.corpus.document, segmenter)

    @property
    def rule(self) -> CutRule:
        """A segmenter's tokens depend on the words around them, so it is given whole lines."""
        if self.segmenter:
            return "lines"
        return "words" if self.settings.tokenizer == "words" else "whitespace"

    def tokens(self, blocks: Iterable[bytes], spacing: Spacing) -> Iterator[Array]:
        settings = self.settings
        at_spaces_only = self.rule != "words"
        split = Splitter(
            at_spaces_only=at_spaces_only,
            lower_ascii=settings.lowercase and not self.segmenter,
            keep_punctuation=settings.punctuation == "keep",
            document=self.document,
            line_end=settings.line_end_token,
        )
        blocks = without_soft_hyphens(blocks)
        if self.segmenter:
            with self.segmenter.borrowed() as segment:
                yield from map(split, self._segmented(blocks, segment))
            return
        changeable = UNSTABLE | UPPER if settings.lowercase else UNSTABLE
        for block in between_tokens(blocks, at_spaces_only):
            if not block.isascii():
                seen = survey(block)
                spacing.unspaced += seen.unspaced
                if seen.classes & changeable:  # else Python would change nothing
                    block = normalize(block.decode(), settings.lowercase).encode()
                    survey(block)
            yield split(block)

    def split_word(self, word: str) -> list[str]:
        """The tokens of one normalised word."""
        if self.segmenter:
            return self.segmenter.split_word(word)
        lines = b"".join(block.tobytes() for block in self.tokens([word.encode()], Spacing()))
        return lines.decode().split()

    def _segmented(self, blocks: Iterable[bytes], segment: Segment) -> Iterator[bytes]:
        """The text with spaces between its tokens, and its line ends as they were."""
        spaced = bytearray()
        for piece, end in _line_pieces(blocks):
            line = normalize(piece.decode(), self.settings.lowercase)
            if line.strip():
                spaced += re.sub("[\ud800-\udfff]", " ", " ".join(segment(line))).encode() + NO_TOKEN
            spaced += end
            if len(spaced) > _SEGMENTED_BYTES:
                yield _surveyed(spaced)
                spaced.clear()
        yield _surveyed(spaced)


def _surveyed(spaced: bytearray) -> bytes:
    survey(bytes(spaced.replace(NO_TOKEN, b" ")))
    return bytes(spaced)


def _line_pieces(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Lines and their ends. A long line comes in pieces that depend on that line alone, never on the blocks."""
    held = b""
    for block in sliced(blocks):
        lines_and_ends = _LINE_ENDS.split(held + block)
        lines = lines_and_ends[::2]
        ends = [*lines_and_ends[1::2], b""]  # the last line is still open
        for line, end in zip(lines, ends, strict=True):
            while len(line) > LINE_PIECE:
                cuts = cut_points(line[:LINE_PIECE], at_spaces_only=True)
                if not len(cuts):
                    cuts = cut_points(line[:LINE_PIECE], at_spaces_only=False)
                cut = int(cuts[-1]) if len(cuts) else character_start(line, LINE_PIECE)
                yield line[:cut], b""
                line = line[cut:]
            if end:
                yield line, end
            held = line
    yield held, b""
