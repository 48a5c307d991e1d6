"""A stream of text to its tokens, a token a line, as the config's `tokenize` section says."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tallyvec.config.keys import Config, TokenizeConfig
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES, CutRule, between_tokens, character_start, sliced
from tallyvec.corpus.tokenizers.custom.loading import Segment
from tallyvec.corpus.tokenizers.html_signs import count_html
from tallyvec.corpus.tokenizers.normalize import RULES, SECOND_RULES, in_nfkc, normalize, visible
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.corpus.tokenizers.spacing import Spacing
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import INVISIBLE, UNSTABLE, UPPER, WHOLE_TOKEN, cut_points
from tallyvec.kernels.splitting import NO_TOKEN, Splitter, survey

LINE_PIECE = 1 << 14  # a segmenter is given at most this many bytes at a time
_LINE_ENDS = re.compile(rb"([\n\x1e\x1f])")
_SEGMENTED_BYTES = 1 << 15


@dataclass(frozen=True)
class Tokenizer:
    settings: TokenizeConfig
    document: str
    segmenter: Segmenter | None
    rules: int = RULES

    @classmethod
    def of(cls, config: Config) -> "Tokenizer":
        settings = config.tokenize
        segmenter = None
        if settings.tokenizer not in ("words", "whitespace"):
            segmenter = Segmenter(
                settings.tokenizer, tuple(settings.pos or ()), settings.punctuation == "keep", config.base
            ).pinned()
        document = config.corpus.document
        return cls(settings, "line" if document == "auto" else document, segmenter)

    @property
    def rule(self) -> CutRule:
        """A segmenter's tokens depend on the words around them, so it is given whole lines.

        So is NFKC: it turns symbols into letters and letters into spaces, so raw text does not show where tokens start.
        """
        if self.segmenter or self.settings.normalize == "nfkc":
            return "lines"
        return "words" if self.settings.tokenizer == "words" else "whitespace"

    def tokens(self, blocks: Iterable[bytes], spacing: Spacing, marks: bool = False) -> Iterator[Array]:
        settings = self.settings
        at_spaces_only = settings.tokenizer != "words"
        split = Splitter(
            at_spaces_only=at_spaces_only,
            lower_ascii=bool(settings.lowercase) and not self.segmenter,
            keep_punctuation=settings.punctuation == "keep",
            document=self.document,
            line_end=settings.line_end_token,
            marks=marks,
            sequences=self.rules > SECOND_RULES,
        )
        if settings.normalize == "nfkc":
            blocks = in_nfkc(sliced(blocks), self.rules)
        if self.segmenter:
            with self.segmenter.borrowed() as segment:
                yield from map(split, self._segmented(blocks, segment, spacing))
            return
        changeable = UNSTABLE | UPPER if settings.lowercase else UNSTABLE
        is_turkish = settings.lowercase == "turkish"
        for block in between_tokens(blocks, at_spaces_only):
            spacing.html += count_html(block)
            has_dotless = is_turkish and b"I" in block  # the splitter would lower it to i
            if has_dotless or not block.isascii():
                seen = survey(block)
                spacing.add(seen)
                if seen.classes & INVISIBLE:
                    block = visible(block.decode(), self.rules).encode()
                if has_dotless or seen.classes & changeable:  # else Python would change nothing
                    block = self._normalized(block.decode(), spacing).encode()
                    survey(block)
            yield split(block)

    def token_blocks(self, blocks: Iterable[bytes]) -> Iterator[list[str]]:
        """Records' tokens, a block at a time, less those too long to be counted. An empty string ends a record."""
        for block in replace(self, document="file").tokens(sliced(blocks), Spacing()):
            yield [line.decode() for line in block.tobytes().split(b"\n")[:-1] if len(line) <= MAX_TOKEN_BYTES]

    def split_records(self, blocks: Iterable[bytes]) -> list[list[str]]:
        """The tokens of each record."""
        records: list[list[str]] = [[]]
        for token in itertools.chain.from_iterable(self.token_blocks(blocks)):
            if token:
                records[-1].append(token)
            else:
                records.append([])
        return records[:-1]

    def without_line_ends(self) -> "Tokenizer":
        return replace(self, settings=self.settings.model_copy(update={"line_end_token": None}))

    def split_word(self, word: str) -> list[str]:
        """The tokens of one normalised word."""
        if self.segmenter:
            return self.segmenter.split_word(word)
        lines = b"".join(block.tobytes() for block in self.tokens([word.encode()], Spacing()))
        return lines.decode().split()

    def _normalized(self, text: str, spacing: Spacing) -> str:
        if self.settings.lowercase is True and "İ" in text:  # a search is many times faster than a count
            spacing.dotted += text.count("İ")
        return normalize(text, self.settings.lowercase, self.rules)

    def _segmented(self, blocks: Iterable[bytes], segment: Segment, spacing: Spacing) -> Iterator[bytes]:
        """The text with spaces between its tokens, and its line ends as they were."""
        spaced = bytearray()
        for piece, end in _line_pieces(blocks):
            spacing.html += count_html(piece)
            line = piece.decode()
            if not line.isascii():  # a segmenter that the config names also splits what came as tokens
                line = visible(line.replace(WHOLE_TOKEN, ""), self.rules)
            line = self._normalized(line, spacing)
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
