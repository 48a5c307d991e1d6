"""Finding a query's word, and saying why where it is not there."""

import difflib
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.corpus.tokenizers.custom.loading import EditedError
from tallyvec.corpus.tokenizers.normalize import JOINER, normalize_word
from tallyvec.errors import ConfigError, UnknownWordError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.counts import is_imported
from tallyvec.model.stored.phrases import Phrasebook
from tallyvec.model.stored.run import StoredRun

if TYPE_CHECKING:
    from tallyvec.corpus.tokenizers.segmenters import Segmenter
    from tallyvec.corpus.tokenizers.tokens import Tokenizer

INDEXED = 200_000  # the most frequent words get a dict; rarer ones are searched for in the text
_MOST_SEARCHES = 200  # they take about as long as making a dict of the rarer words too
_LINE_FEED = ord("\n")
_BUILT_IN = ("words", "whitespace")  # the tokenizers that need no segmenter

# Near spellings. The first two limits spare most words difflib's slow comparison.
_MOST_LENGTH_DIFFERENCE = 2
_MOST_UNSHARED_LETTERS = 3
_LEAST_LIKENESS = 0.65  # difflib's ratio
_MOST_SUGGESTIONS = 4


class Vocabulary:
    """A run's words, held as one string of bytes: a list of millions would take many times the memory."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._rules = stored.token_rules
        self._has_phrases = "phrases" in stored.stages
        self.text = b"\n" + stored.words()
        self.starts = np.flatnonzero(np.frombuffer(self.text, np.uint8) == _LINE_FEED)  # the one before each word
        self._searches = 0

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> str:
        return self.words(index, index + 1)[0]

    def words(self, start: int, stop: int) -> list[str]:
        stop = min(stop, len(self))
        text = self.text[self.starts[start] : self.starts[stop]]
        return text.decode().split("\n")[1:]

    def lines(self) -> bytes:
        """Every word, each on a line."""
        return self.text[1:]

    @cached_property
    def counts(self) -> Array:
        return self._stored.word_counts()

    @cached_property
    def _frequent(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words(0, INDEXED))}

    def normalize(self, word: str) -> str:
        """A word as a token would spell it. No token holds a space."""
        return JOINER.join(self._normal_form(word).split())

    def _normal_form(self, word: str) -> str:
        settings = self._stored.settings("tokenize")
        form = settings.get("normalize", "nfc")  # an older run folder has no such key
        return normalize_word(word, settings["tokenizer"], settings["lowercase"], form, self._rules)

    @cached_property
    def phrasebooks(self) -> list[Phrasebook]:
        """One for each pass."""
        return [Phrasebook(lines) for lines in self._stored.phrases()]

    def tokenizer(self) -> "Tokenizer | None":
        """The corpus's. None for a function that this user has not run. Raises where it is not installed."""
        from tallyvec.config.keys import TokenizeConfig
        from tallyvec.corpus.tokenizers.tokens import Tokenizer

        settings = TokenizeConfig.model_validate(self._stored.settings("tokenize"))
        if settings.tokenizer not in _BUILT_IN and not self._recalled_segmenter:
            return None
        return Tokenizer(settings, "file", self._recalled_segmenter, self._rules)

    def find(self, word: str) -> int | None:
        """The index of a word as typed, or as the corpus's tokenizer would have made it."""
        if not isinstance(word, str):
            raise TypeError(f"a word is a string, not {type(word).__name__}")
        for spell in (str, self.normalize, self._segmented):
            if (index := self._exact(spell(word))) is not None:
                return index
        return None

    def index(self, word: str) -> int:
        """As `find`, but it raises for an unknown word, and warns where another token answers."""
        if (index := self.find(word)) is None:
            raise self._unknown(word)
        self.announce(word, self[index])
        return index

    def token(self, word: str) -> str:
        """A word as the corpus spells it, in the vocabulary or not."""
        index = self.find(word)
        if index is not None and self.is_spelling(word, self[index]):
            return self[index]
        for spelled in dict.fromkeys((word, self.normalize(word), self._segmented(word))):
            if self.occurrences(spelled):
                self.announce(word, spelled)
                return spelled
        raise self._unknown(word)

    def is_spelling(self, word: str, token: str) -> bool:
        """Whether a query differs from a token at most in case, in Unicode form and in the spaces of a phrase."""
        return token == word or token == self.normalize(word)

    def announce(self, word: str, token: str) -> None:
        """Warn if the token that answers a query is another word."""
        if not self.is_spelling(word, token):
            warn(f"The answer is for {token!r}, which is how the corpus's tokenizer reads {word!r}.")

    def occurrences(self, token: str) -> int:
        index = self._exact(token)
        return self._stored.occurrences(token) if index is None else int(self.counts[index])

    def holds(self, tokens: Sequence[str]) -> Array:
        """For each token, whether it is a word of the vocabulary just as it is spelled."""
        held = np.fromiter(map(self._frequent.__contains__, tokens), np.bool_, len(tokens))
        if len(self) > INDEXED:
            held |= np.fromiter(map(self._rare.__contains__, tokens), np.bool_, len(tokens))
        return held

    def _unknown(self, word: str) -> UnknownWordError:
        spelled = self._segmented(word)
        near = ", ".join(self._near(spelled))
        reason = self._reason(spelled)
        parts = self._parts(word)
        if len(word.split()) > 1 and len(parts) != 1:
            reason += "" if self._has_phrases else ". Give its words one by one, or set phrases to join them"
        elif len(parts) > 1:
            listed = f"{', '.join(map(repr, parts[:-1]))} and {parts[-1]!r}"
            reason += f". The tokenizer splits it into {listed}, so ask for one part at a time"
        elif len(parts) == 1 and not self.is_spelling(word, parts[0]):
            reading = f"he tokenizer reads it as {parts[0]!r}"
            reason = f"t{reading}, and {reason}" if parts[0] == spelled else f"{reason}. T{reading}"
        message = f"{word!r} is not in the vocabulary: {reason}."
        if near:
            message += f" Near spellings: {near}."
        return UnknownWordError(message)

    def _exact(self, word: str) -> int | None:
        if word in self._frequent:
            return self._frequent[word]
        if len(self) <= INDEXED or "\n" in word:
            return None
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return self._rare.get(word)
        line = f"\n{word}\n".encode("utf-8", "surrogatepass")
        at = self.text.find(line, self.starts[INDEXED])
        return int(np.searchsorted(self.starts, at)) if at >= 0 else None

    @cached_property
    def _rare(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words(INDEXED, len(self)), INDEXED)}

    @cached_property
    def _recalled_segmenter(self) -> "Segmenter | None":
        settings = self._stored.settings("tokenize")
        if settings["tokenizer"] in _BUILT_IN:
            return None
        from tallyvec.corpus.tokenizers.segmenters import Segmenter

        pos = tuple(settings["pos"] or ())
        keep_punctuation = settings["punctuation"] == "keep"
        recipe = Segmenter(settings["tokenizer"], pos, keep_punctuation, rules=self._rules)
        segmenter = recipe.recalled(self._stored.tokenizer_key)
        if segmenter:
            segmenter.version()
        return segmenter

    @cached_property
    def _segmenter(self) -> "Segmenter | None":
        try:
            return self._recalled_segmenter
        except ConfigError:  # not installed here: the words can still be asked for as they are stored
            return None

    def _segmented(self, word: str) -> str:
        """The one token that the corpus's tokenizer makes of a word: 차 of 차를, or st_louis of St. Louis."""
        spelled = self.normalize(word)
        try:
            if self._has_phrases and len(tokens := self._tokens(word)) > 1:
                return JOINER.join(tokens)
            tokens = self._parts(word) if self._segmenter else []
        except EditedError:  # the function that made the corpus's tokens is gone
            return spelled
        return tokens[0] if len(tokens) == 1 else spelled

    def _parts(self, word: str) -> list[str]:
        """What the corpus's tokenizer makes of a word, for a message. It is empty where that cannot be known."""
        if is_imported(self._stored):
            return []
        try:
            return self._segmenter.split_word(self._normal_form(word)) if self._segmenter else self._tokens(word)
        except EditedError:
            return []

    def _tokens(self, text: str) -> list[str]:
        """A text's tokens, or none where no tokenizer needs to be loaded, or none can be."""
        may_split = self._segmenter or (
            self._stored.settings("tokenize")["tokenizer"] == "words" and not text.isalnum()
        )
        if not (may_split and (tokenizer := self.tokenizer())):
            return []
        from tallyvec.corpus.formats.text.plain import documents

        return tokenizer.without_line_ends().split_records([documents([text])])[0]

    def _reason(self, word: str) -> str:
        settings = self._stored.settings("vocab")
        if word in self._stored.stopwords():
            return "it is a stop word (vocab.stopwords)"
        count = self._stored.occurrences(word)
        when = " after phrases are joined" if self._has_phrases else ""
        times = ("once" if count == 1 else f"{count:,} times") + when
        if count >= settings["min_count"]:
            return f"it occurs {times}, too few to be among vocab.max_size: {settings['max_size']}"
        if count:
            return f"it occurs {times}, below vocab.min_count: {settings['min_count']}"
        tag = self._segmenter.excluded_tag(word) if self._segmenter else None
        if tag:
            return f"its part of speech is {tag}, which tokenize.pos leaves out"
        absent = f"it does not occur in the corpus as a token{when}"
        if not self._stored.has_rare_tokens:
            least = settings["min_count"]
            absent = f"it is too rare (vocab.min_count: {least}) or absent, and a saved model does not record which"
        return absent

    def _near(self, word: str) -> list[str]:
        wanted = _decomposed(word)
        letters = set(wanted)
        candidates = {}
        for known in reversed(self._frequent):  # of words with one spelling, the most frequent is kept
            if abs(len(known) - len(word)) > _MOST_LENGTH_DIFFERENCE:
                continue
            spelling = _decomposed(known)
            if len(letters.symmetric_difference(spelling)) <= _MOST_UNSHARED_LETTERS:
                candidates[spelling] = known
        closest = difflib.get_close_matches(wanted, candidates, _MOST_SUGGESTIONS, _LEAST_LIKENESS)
        return [candidates[spelling] for spelling in closest]


def _decomposed(word: str) -> str:
    """In single letters, so that a slip in one letter of a Hangul syllable is a small one."""
    return unicodedata.normalize("NFD", word.lower())
