"""Unicode normalisation and lower-casing apply alike to the corpus, stop words and queries."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from tallyvec.corpus.tokenizers.languages import ELISIONS, LETTERS
from tallyvec.corpus.tokenizers.rules import CURRENT_RULES, TokenRules

JOINER = "_"  # between the words of a phrase

_CURLY_APOSTROPHE = re.compile(r"(?<=\w)\u2019(?=\w)")
_ANY_APOSTROPHE = re.compile(r"(?<=\w)\u2019|\u2019(?=\w)|\u02bc")  # an elided word has it at one end
_GERSHAYIM = re.compile("(?<=[\u05d0-\u05ea])\u05f4(?=[\u05d0-\u05ea])")
_JOINING_LETTERS = re.compile("[\u1160-\u11ff\U00010000-\U0001ffff]")  # every letter that composes with the one before
_LONGEST_HELD = 1 << 14  # characters; a token with so many combining marks is too long to be counted

Case = bool | Literal["turkish"]


def without_invisible_marks(text: str, rules: TokenRules = CURRENT_RULES) -> str:
    """Remove the characters that are no part of a spelling, such as soft hyphens."""
    for mark in rules.invisible_marks:  # several times faster than a regular expression or str.translate
        text = text.replace(mark, "")
    return text


def normalize(text: str, lowercase: Case, rules: TokenRules = CURRENT_RULES) -> str:
    """Return the text in NFC, lower-cased as `tokenize.lowercase` says."""
    text = unicodedata.normalize("NFC", text)
    if lowercase == "turkish":
        text = text.replace("İ", "i").replace("I", "ı")
    elif lowercase and rules.plain_dotted_i:
        text = text.replace("İ", "i")
    return text.lower() if lowercase else text


def case_of(settings: Mapping[str, Any]) -> Case:
    """Return how the config's `tokenize` section lower-cases text."""
    return "turkish" if settings["lowercase"] and settings["language"] == "tr" else settings["lowercase"]


def with_own_letters(text: str, language: str | None) -> str:
    """Replace the letters that a language writes in a form of its own. The text must be in NFC."""
    for old, new in LETTERS.get(language, {}).items():
        text = text.replace(old, new)
    return text


def normalize_word(word: str, settings: Mapping[str, Any], rules: TokenRules = CURRENT_RULES) -> str:
    """Return a word as it would be spelled among the tokens, under the config's `tokenize` section."""
    word = without_invisible_marks(word, rules)
    if settings["normalize"] == "nfkc":
        word = unicodedata.normalize("NFKC", word)
    word = with_own_letters(normalize(word.strip(), case_of(settings), rules), settings["language"])
    if settings["tokenizer"] != "words":
        return word
    if rules.whole_sequences:
        word = _GERSHAYIM.sub('"', word.strip("\u200c\u200d"))
    return (_ANY_APOSTROPHE if settings["language"] in ELISIONS else _CURLY_APOSTROPHE).sub("'", word)


def nfkc_blocks(blocks: Iterable[bytes], rules: TokenRules) -> Iterator[bytes]:
    """Convert blocks of valid UTF-8 to NFKC without invisible marks. The result does not depend on where they end.

    NFKC moves token boundaries (™ becomes TM), so it must be applied before the text is cut between tokens.
    """
    held = ""
    for decoded in codecs.iterdecode(blocks, "utf-8"):
        text = without_invisible_marks(decoded, rules)
        cut = _last_boundary(text)
        if cut is None and len(held) + len(text) <= _LONGEST_HELD:
            held += text
            continue
        cut = len(text) if cut is None else cut
        yield unicodedata.normalize("NFKC", held + text[:cut]).encode()
        held = text[cut:]
    yield unicodedata.normalize("NFKC", held).encode()


def _last_boundary(text: str) -> int | None:
    """Return the offset of the last character that NFKC cannot combine or reorder with those before it."""
    for at in reversed(range(len(text))[-_LONGEST_HELD:]):
        first = unicodedata.normalize("NFKD", text[at])[0]
        category = unicodedata.category(first)[0]
        if not (category == "M" or (category == "L" and _JOINING_LETTERS.match(first))):
            return at
    return None
