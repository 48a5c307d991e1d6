"""These tasks find the phrases of a user's list in the corpus."""

from dataclasses import dataclass

from tallyvec.corpus.phrase_list import split_phrases
from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.task import Context
from tallyvec.kernels.phrases import Trie
from tallyvec.kernels.words import Words
from tallyvec.stages.phrases.joining import ExtendedPart, SpanSummary, save_spans
from tallyvec.store.arrays.dense import load, load_vector, save


@dataclass(frozen=True)
class ListSummary:
    phrases: int
    text_bytes: int
    longest: int  # in tokens
    warnings: list[str]


@dataclass(frozen=True)
class SplitList:
    """This task tokenizes the list and stores it as a trie. As a task, it has a segmenter's memory planned for it."""

    path: str
    entries: tuple[str, ...]
    tokenizer: Tokenizer

    def run(self, context: Context) -> ListSummary:
        try:
            phrases, warnings = split_phrases(self.entries, self.tokenizer)
        finally:
            release_segmenters()  # later tasks are planned without that memory
        text = Words.of(map(" ".join, phrases)).text
        trie = Trie.of(phrases)
        arrays = {"phrases": text, "words": trie.words.text, "steps": trie.steps, "is_phrase": trie.is_phrase}
        for name, values in arrays.items():
            save(context.store, f"{self.path}/{name}", values)
        return ListSummary(len(phrases), len(text), max(map(len, phrases)), warnings)


@dataclass(frozen=True)
class MatchList:
    """This task finds the listed phrases in one part, and stores the part's spans."""

    path: str
    extended: ExtendedPart
    trie: str
    listed: ListSummary

    def run(self, context: Context) -> SpanSummary:
        store = context.store
        steps = load(store, f"{self.trie}/steps")
        is_phrase = load_vector(store, f"{self.trie}/is_phrase", "uint8", len(steps))
        trie = Trie(Words.parse(load(store, f"{self.trie}/words")), steps, is_phrase)
        lexicon, ids = self.extended.read(store)
        overhangs = save_spans(store, self.path, self.extended, trie.spans(lexicon.words, ids))
        return SpanSummary(overhangs, self.listed.phrases, self.listed.text_bytes)
