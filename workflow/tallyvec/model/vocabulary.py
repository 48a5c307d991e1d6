"""Finding a query's word, and saying why where it is not there."""

import difflib
import unicodedata
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.corpus.tokenizers.normalize import FIRST_RULES, normalize_word
from tallyvec.corpus.tokenizers.plugins import EditedError
from tallyvec.errors import ConfigError, UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.store.arrays import ZarrArray, load
from tallyvec.store.documents import read_document
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Run
from tallyvec.store.records import Result

if TYPE_CHECKING:
    from tallyvec.corpus.tokenizers.segmenters import Segmenter

INDEXED = 200_000  # the most frequent words get a dict; rarer ones are searched for in the text


class Vocabulary:
    def __init__(self, store: Store, run: Run, result: Result) -> None:
        self._store, self._run, self._result = store, run, result
        self._rules = result.facts.get("token_rules", FIRST_RULES)
        self.text = b"\n" + load(store, f"{result.data}/words").tobytes()
        self.starts = np.flatnonzero(np.frombuffer(self.text, np.uint8) == 10)  # the line feed before each word

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> str:
        return self.words(index, index + 1)[0]

    def words(self, start: int, stop: int) -> list[str]:
        return self.text[self.starts[start] : self.starts[min(stop, len(self))]].decode().split("\n")[1:]

    @cached_property
    def counts(self) -> Array:
        return load(self._store, f"{self._result.data}/counts")

    @cached_property
    def _frequent(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words(0, INDEXED))}

    def normalize(self, word: str) -> str:
        settings = self._run.config["tokenize"]
        return normalize_word(word, settings["tokenizer"], settings["lowercase"], self._rules)

    def find(self, word: str) -> int | None:
        """The index of a word as typed, or as the corpus's tokenizer would have made it."""
        if not isinstance(word, str):
            raise TypeError(f"a word is a string, not {type(word).__name__}")
        for spell in (str, self.normalize, self._segmented):
            if (index := self._exact(spell(word))) is not None:
                return index
        return None

    def index(self, word: str) -> int:
        if (index := self.find(word)) is not None:
            return index
        spelled = self._segmented(word)
        near = ", ".join(self._near(spelled))
        message = f"{word!r} is not in the vocabulary: {self._reason(spelled)}."
        raise UnknownWordError(message + (f" Near spellings: {near}." if near else ""))

    def _exact(self, word: str) -> int | None:
        if word in self._frequent or len(self) <= INDEXED or "\n" in word:
            return self._frequent.get(word)
        at = self.text.find(_line(word), self.starts[INDEXED])
        return int(np.searchsorted(self.starts, at)) if at >= 0 else None

    @cached_property
    def _segmenter(self) -> "Segmenter | None":
        settings = self._run.config["tokenize"]
        if settings["tokenizer"] in ("words", "whitespace"):
            return None
        from tallyvec.corpus.tokenizers.segmenters import Segmenter

        pos = tuple(settings["pos"] or ())
        recipe = Segmenter(settings["tokenizer"], pos, settings["punctuation"] == "keep", rules=self._rules)
        try:
            segmenter = recipe.recalled(self._run.folder("tokenize"))
            if segmenter:
                segmenter.version()
        except ConfigError:  # not installed here: the words can still be asked for as they are stored
            return None
        return segmenter

    def _segmented(self, word: str) -> str:
        """The one token that the corpus's segmenter makes of a word, say 차 of 차를."""
        word = self.normalize(word)
        try:
            tokens = self._segmenter.split_word(word) if self._segmenter else []
        except EditedError:  # the function that made the corpus's tokens is gone
            return word
        return tokens[0] if len(tokens) == 1 else word

    def _reason(self, word: str) -> str:
        settings = self._run.config["vocab"]
        if word in read_document(self._store, f"{self._result.folder}/inputs.json")["stopwords"]:
            return "it is a stop word (vocab.stopwords)"
        count = self._occurrences(word)
        times = "once" if count == 1 else f"{count:,} times"
        if count >= settings["min_count"]:
            return f"it occurs {times}, too few to be among vocab.max_size: {settings['max_size']}"
        if count:
            return f"it occurs {times}, below vocab.min_count: {settings['min_count']}"
        if tag := self._segmenter and self._segmenter.excluded_tag(word):
            return f"its part of speech is {tag}, which tokenize.pos leaves out"
        return "it does not occur in the corpus as a token"

    def _occurrences(self, word: str) -> int:
        for partition in self._result.facts["seen"] if "\n" not in word else ():
            path, before, held = f"{self._result.data}/{partition}", 0, b"\n"
            for chunk in ZarrArray.open(self._store, f"{path}/words").chunks(self._store):
                text = held + chunk.tobytes()
                if (at := text.find(_line(word))) >= 0:
                    index = before + text.count(b"\n", 0, at)
                    return int(load(self._store, f"{path}/counts", index, index + 1)[0])
                before, held = before + text.count(b"\n") - 1, text[text.rindex(b"\n") :]
        return 0

    def _near(self, word: str) -> list[str]:
        # Decomposed, so that a slip in one letter of a Hangul syllable is a small one.
        wanted, letters = unicodedata.normalize("NFD", word.lower()), set(unicodedata.normalize("NFD", word.lower()))
        candidates = {
            spelling: known
            for known in reversed(self._frequent)
            if abs(len(known) - len(word)) <= 2
            and len(letters.symmetric_difference(spelling := unicodedata.normalize("NFD", known.lower()))) <= 3
        }
        return [candidates[close] for close in difflib.get_close_matches(wanted, candidates, 4, cutoff=0.65)]


def _line(word: str) -> bytes:
    return f"\n{word}\n".encode("utf-8", "surrogatepass")
