"""A concordance's query is a word, a pattern such as energ*, or a phrase of those. Each of its words is a term."""

import re
from collections.abc import Collection

import numpy as np

from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.errors import UnknownWordError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.text import WordList
from tallyvec.model.stored.vocabulary import Vocabulary

WILDCARD = "*"


class QueryTerm:
    """A term matches one token, or with `is_pattern` all that have any characters in place of each asterisk."""

    def __init__(self, text: str, *, is_pattern: bool = False) -> None:
        self.text = text
        self.is_pattern = is_pattern
        pieces = text.split(WILDCARD) if is_pattern else [text]
        first, *others = (re.escape(piece.encode("utf-8", "surrogatepass")) for piece in pieces)
        middle = b"".join(b"(?>.*?%b)" % piece for piece in others[:-1])  # atomic, so many asterisks stay quick
        last = b".*" + others[-1] if others else b""
        self._line = re.compile(b"\n(?=.)%b%b%b(?=\n)" % (first, middle, last))

    def matches(self, token: str) -> bool:
        return bool(self._line.match(f"\n{token}\n".encode())) if self.is_pattern else token == self.text

    def ids_in(self, word_list: WordList) -> Array:
        """Return the ids of a part's words that match."""
        if not self.is_pattern:
            found = word_list.id_of(self.text)
            return np.array([found] if found else [], np.int32)
        line_feeds = np.flatnonzero(np.frombuffer(word_list.text, np.uint8) == ord("\n"))
        return np.searchsorted(line_feeds, [match.start() for match in self._line.finditer(word_list.text)])


class AnyToken(QueryTerm):
    """This term matches each of some tokens, so that one pass finds them all."""

    def __init__(self, tokens: Collection[str]) -> None:
        super().__init__("")
        self._tokens = tokens

    def matches(self, token: str) -> bool:
        return token in self._tokens

    def ids_in(self, word_list: WordList) -> Array:
        return np.flatnonzero(list(map(self.matches, word_list.words())))


def terms_of(query: str, vocabulary: Vocabulary) -> list[QueryTerm]:
    """Read a query. One that is a token of the corpus stands for that token, whatever spaces or asterisks it has."""
    if not isinstance(query, str):
        raise TypeError(f"a word is a string, not {type(query).__name__}")
    tokenizer = vocabulary.tokenizer
    if WILDCARD in query and not vocabulary.occurrences(tokenizer.normalize(query)):
        return [term for word in query.split() for term in _terms_of_word(word, vocabulary)]
    try:
        return [QueryTerm(vocabulary.token(query))]
    except UnknownWordError:
        if len(tokens := _tokens_of(query, vocabulary)) < 2:
            raise
    return _known_terms(tokens, vocabulary)


def searches_joined_text(terms: list[QueryTerm]) -> bool:
    """Tell whether a query is for the run's tokens. Phrases and patterns are also found inside joined phrases."""
    return any(JOINER in term.text for term in terms) or not (len(terms) > 1 or terms[0].is_pattern)


def _terms_of_word(word: str, vocabulary: Vocabulary) -> list[QueryTerm]:
    if WILDCARD in word:
        return [QueryTerm(vocabulary.tokenizer.normalize(word), is_pattern=True)]
    return _known_terms(_tokens_of(word, vocabulary), vocabulary)


def _tokens_of(text: str, vocabulary: Vocabulary) -> list[str]:
    """Split a text as the corpus was split, unless its words are tokens already, as stems and lemmas may be."""
    words = list(map(vocabulary.tokenizer.normalize, text.split()))
    return words if all(map(vocabulary.occurrences, words)) else vocabulary.tokenizer.tokens_of(text) or words


def _known_terms(tokens: list[str], vocabulary: Vocabulary) -> list[QueryTerm]:
    for token in tokens:
        if not (vocabulary.tokenizer.has_phrases or vocabulary.occurrences(token)):  # it may occur only in phrases
            raise vocabulary.unknown_word_error(token)
    return list(map(QueryTerm, tokens))
