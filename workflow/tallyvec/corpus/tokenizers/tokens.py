"""The tokenizer turns a stream of UTF-8 text into tokens as the config's `tokenize` section says."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tallyvec.config.keys import Config, TokenizeConfig
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES, CutRule, between_tokens, character_start, sliced
from tallyvec.corpus.tokenizers.custom.loading import SplitLine
from tallyvec.corpus.tokenizers.languages import ELISIONS, LETTERS
from tallyvec.corpus.tokenizers.normalize import (
    Case,
    case_of,
    nfkc_blocks,
    normalize,
    with_own_letters,
    without_invisible_marks,
)
from tallyvec.corpus.tokenizers.rules import CURRENT_RULES, TokenRules
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.corpus.tokenizers.text_checks import TextSigns, count_html
from tallyvec.corpus.tokenizers.user_words import read_user_words
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import INVISIBLE, SPECIAL_UPPER, UPPER, WHOLE_TOKEN, cut_points
from tallyvec.kernels.normalizing import lowered, survey
from tallyvec.kernels.spelling import with_letters_replaced
from tallyvec.kernels.splitting import NO_TOKEN, Splitter

_LINE_PIECE = 1 << 14  # a segmenter is given at most this many bytes at a time
_LINE_ENDS = re.compile(rb"([\n\x1e\x1f])")
_SEGMENTED_BYTES = 1 << 15
_DOTLESS_I = "ı".encode()


@dataclass(frozen=True)
class Tokenizer:
    """A tokenizer normalises text and splits it, either in a kernel or with a segmenter."""

    settings: TokenizeConfig
    document: str
    segmenter: Segmenter | None
    rules: TokenRules = CURRENT_RULES

    @classmethod
    def of(cls, config: Config) -> "Tokenizer":
        settings = config.tokenize
        segmenter = None
        if settings.tokenizer not in ("words", "whitespace"):
            segmenter = Segmenter.of(vars(settings), read_user_words(config)).pinned(config.base)
        document = config.corpus.document
        return cls(settings, "line" if document == "auto" else document, segmenter)

    @property
    def case(self) -> Case:
        return case_of(vars(self.settings))

    @property
    def user_words(self) -> tuple[str, ...]:
        return self.segmenter.user_words if self.segmenter else ()

    @property
    def cut_rule(self) -> CutRule:
        """Return the places at which text may be cut into shards without changing its tokens.

        A segmenter needs whole lines, since its tokens depend on their context. So does NFKC, which turns symbols into
        letters and letters into spaces, so that the raw text does not show where tokens start.
        """
        if self.segmenter or self.settings.normalize == "nfkc":
            return "lines"
        return "words" if self.settings.tokenizer == "words" else "whitespace"

    def tokens(self, blocks: Iterable[bytes], signs: TextSigns, marks: bool = False) -> Iterator[Array]:
        """Yield arrays of bytes with one token on each line, and an empty line at each document boundary.

        Signs of unsuitable settings are counted in `signs`. With `marks`, the reserved words of `kernels.marks` are
        added where lines and records end.
        """
        settings = self.settings
        at_spaces_only = settings.tokenizer != "words"
        split = Splitter(
            at_spaces_only=at_spaces_only,
            lower_ascii=bool(settings.lowercase) and not self.segmenter,
            keep_punctuation=settings.punctuation == "keep",
            document=self.document,
            line_end=settings.line_end_token,
            marks=marks,
            sequences=self.rules.whole_sequences,
        )
        if settings.normalize == "nfkc":
            blocks = nfkc_blocks(sliced(blocks), self.rules)
        if self.segmenter:
            with self.segmenter.in_use() as segment:
                yield from map(split, self._segmented(blocks, segment, signs))
            return
        for block in between_tokens(blocks, at_spaces_only):
            signs.html += count_html(block)
            if not block.isascii():
                block = self._normalized_outside_ascii(block, signs)
            yield split(self._by_language(block))

    def token_blocks(self, blocks: Iterable[bytes]) -> Iterator[list[str]]:
        """Yield lists of tokens, without those too long to be counted. An empty string ends each record."""
        for block in replace(self, document="file").tokens(sliced(blocks), TextSigns()):
            yield [line.decode() for line in block.tobytes().split(b"\n")[:-1] if len(line) <= MAX_TOKEN_BYTES]

    def split_records(self, blocks: Iterable[bytes]) -> list[list[str]]:
        """Return a list of tokens for each record."""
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
        """Return the tokens of one normalised word."""
        if self.segmenter:
            return self.segmenter.split_word(word)
        lines = b"".join(block.tobytes() for block in self.tokens([word.encode()], TextSigns()))
        return lines.decode().split()

    def _by_language(self, block: bytes) -> bytes:
        """Apply the language's rules to a normalised block."""
        if self.case == "turkish":  # the splitter would lower it to a dotted i
            block = _with_dotless_i(block)
        if letters := LETTERS.get(self.settings.language):
            block = with_letters_replaced(block, letters)
        if elisions := ELISIONS.get(self.settings.language):
            block = elisions.marked(block)
        return block

    def _normalized_outside_ascii(self, block: bytes, signs: TextSigns) -> bytes:
        """Return a block in NFC, without invisible marks, and lower-cased if need be. The splitter lowers ASCII."""
        lowercase = self.case
        special_case = SPECIAL_UPPER if self.rules.plain_dotted_i else UPPER
        seen = survey(block, INVISIBLE | special_case if lowercase else INVISIBLE)
        signs.unspaced += seen.unspaced
        signs.phonetic += seen.phonetic
        signs.runs += seen.runs
        signs.dotted += seen.dotted if lowercase is True else 0
        if len(seen.spans):
            edges = [0, *seen.spans.ravel().tolist(), len(block)]
            pieces = [block[start:stop] for start, stop in itertools.pairwise(edges)]
            visible = (without_invisible_marks(piece.decode(), self.rules) for piece in pieces[1::2])
            pieces[1::2] = [normalize(text, lowercase, self.rules).encode() for text in visible]
            survey(b"".join(pieces[1::2]))  # adds the new characters to the tables
            block = b"".join(pieces)
        return lowered(block) if lowercase and seen.capitals else block

    def _segmented(self, blocks: Iterable[bytes], segment: SplitLine, signs: TextSigns) -> Iterator[bytes]:
        """Yield the text with spaces between the segmenter's tokens, keeping its line ends."""
        spaced = bytearray()
        case, language = self.case, self.settings.language
        for piece, end in _line_pieces(blocks):
            signs.html += count_html(piece)
            line = piece.decode()
            if not line.isascii():  # pre-tokenized text is split again too
                line = without_invisible_marks(line.replace(WHOLE_TOKEN, ""), self.rules)
            if case is True and "İ" in line:  # a search is many times faster than a count
                signs.dotted += line.count("İ")
            line = with_own_letters(normalize(line, case, self.rules), language)
            if line.strip():
                spaced += re.sub("[\ud800-\udfff]", " ", " ".join(segment(line))).encode() + NO_TOKEN
            spaced += end
            if len(spaced) > _SEGMENTED_BYTES:
                yield _surveyed(spaced)
                spaced.clear()
        yield _surveyed(spaced)


def _with_dotless_i(block: bytes) -> bytes:
    survey(_DOTLESS_I)  # adds it to the tables
    return block.replace(b"I", _DOTLESS_I)


def _surveyed(spaced: bytearray) -> bytes:
    """Return the text as bytes, after adding its characters to the table that the splitter uses."""
    survey(bytes(spaced.replace(NO_TOKEN, b" ")))
    return bytes(spaced)


def _line_pieces(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each line and its end. A long line comes in pieces, which do not depend on where the blocks end."""
    unfinished = b""
    for block in sliced(blocks):
        lines_and_ends = _LINE_ENDS.split(unfinished + block)
        lines = lines_and_ends[::2]
        ends = [*lines_and_ends[1::2], b""]  # the last line continues in the next block
        for line, end in zip(lines, ends, strict=True):
            while len(line) > _LINE_PIECE:
                cuts = cut_points(line[:_LINE_PIECE], at_spaces_only=True)
                if not len(cuts):
                    cuts = cut_points(line[:_LINE_PIECE], at_spaces_only=False)
                cut = int(cuts[-1]) if len(cuts) else character_start(line, _LINE_PIECE)
                yield line[:cut], b""
                line = line[cut:]
            if end:
                yield line, end
            unfinished = line
    yield unfinished, b""
