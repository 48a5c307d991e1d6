"""The words of a query are spelled as the corpus's tokenizer spelled its tokens."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from tallyvec.corpus.tokenizers.normalize import JOINER, normalize_word
from tallyvec.corpus.tokenizers.rules import RULES_BY_VERSION
from tallyvec.errors import ConfigError
from tallyvec.store.manifest import Run

if TYPE_CHECKING:
    from tallyvec.corpus.tokenizers.segmenters import Segmenter
    from tallyvec.corpus.tokenizers.tokens import Tokenizer

_BUILT_IN = ("words", "whitespace")  # the tokenizers that need no segmenter


class QueryTokenizer:
    """A query tokenizer normalizes words, and loads the run's real tokenizer only if that is not enough."""

    def __init__(self, record: Run, rules_version: int, is_imported: bool) -> None:
        self._record = record
        self._settings = record.config["tokenize"]
        self._rules = RULES_BY_VERSION[rules_version]
        self._is_imported = is_imported
        self.has_phrases = "phrases" in record.stages

    def normalize(self, word: str) -> str:
        """Give a word the tokens' case and Unicode form, and join its parts as a phrase's are joined."""
        return JOINER.join(self._normal_form(word).split())

    def as_one_token(self, word: str) -> str:
        """Return the single token that a word becomes (차 for 차를, st_louis for St. Louis), or else normalize it."""
        if self.has_phrases and len(tokens := _split_unless_changed(self._split, word)) > 1:
            return JOINER.join(tokens)
        tokens = self.tokens_of(word) if self.segmenter else []
        return tokens[0] if len(tokens) == 1 else self.normalize(word)

    def tokens_of(self, word: str) -> list[str]:
        """Return the tokens that a word is split into, or an empty list if that cannot be known."""
        if self._is_imported:
            return []
        if self.segmenter:
            return _split_unless_changed(self.segmenter.split_word, self._normal_form(word))
        return _split_unless_changed(self._split, word)

    def load(self) -> "Tokenizer | None":
        """Load the tokenizer. Return None for a function that this user has never run; raise if it is not installed."""
        from tallyvec.config.keys import TokenizeConfig
        from tallyvec.corpus.tokenizers.tokens import Tokenizer

        if self._settings["tokenizer"] not in _BUILT_IN and not self._recalled_segmenter:
            return None
        return Tokenizer(TokenizeConfig.model_validate(self._settings), "file", self._recalled_segmenter, self._rules)

    @cached_property
    def segmenter(self) -> "Segmenter | None":
        """Return the language's tokenizer or the user's function, if the run has one and it works here."""
        try:
            return self._recalled_segmenter
        except ConfigError:  # words can still be looked up as they are stored
            return None

    @cached_property
    def _recalled_segmenter(self) -> "Segmenter | None":
        settings = self._settings
        if settings["tokenizer"] in _BUILT_IN:
            return None
        from tallyvec.corpus.tokenizers.segmenters import Segmenter

        recipe = Segmenter.of(settings, tuple(settings["user_words"] or ()), self._rules)
        if segmenter := recipe.recalled(self._record.folder("tokenize").path):
            segmenter.version()  # raises if it is not installed
        return segmenter

    def _normal_form(self, word: str) -> str:
        return normalize_word(word, self._settings, self._rules)

    def _split(self, text: str) -> list[str]:
        """Tokenize a text. Return an empty list if it cannot be split, or if the tokenizer is not available."""
        may_split = self.segmenter or (self._settings["tokenizer"] == "words" and not text.isalnum())
        if not (may_split and (tokenizer := self.load())):
            return []
        from tallyvec.corpus.formats.batches import marked_text

        return tokenizer.without_line_ends().split_records([marked_text([text])])[0]


def _split_unless_changed(split: Callable[[str], list[str]], text: str) -> list[str]:
    """Split a text. Return no tokens if the user's tokenizer function has changed since it made the corpus's."""
    from tallyvec.corpus.tokenizers.custom.loading import TokenizerChangedError

    try:
        return split(text)
    except TokenizerChangedError:
        return []
