"""These functions check that the settings suit the text, which may lack spaces, be Turkish, or be full of HTML.

The tokenizer counts the signs of each problem as it reads. A problem is then a warning or, by default, an error.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tallyvec.config.keys import Config
from tallyvec.errors import InputError

TextProblem = Literal["mostly_unspaced", "partly_unspaced", "turkish", "html"]

_HAN_CHARACTERS_PER_WORD = 2
_PHONETIC_CHARACTERS_PER_WORD = 5
_MOST_WORDS_PER_RUN = 1.75  # in text that is already segmented, which has about 1
_PARTLY_UNSPACED = 0.02  # of the words; less is an occasional name or quotation
_MOSTLY_UNSPACED = 0.5
_TOKENS_PER_SIGN = 1000  # a rarer İ or HTML tag is a foreign name or a stray tag
_FEWEST_HTML_SIGNS = 3

# A sample must be well over the limits. A closer case is left to the counts of the whole corpus.
_SAMPLE_MOSTLY_UNSPACED = 0.75
_SAMPLE_HTML_MARGIN = 4

# Only HTML has these, unlike <unk>, </s> or a < b. None holds a space, so none is cut by the end of a block.
_TAG = re.compile(rb"<(?:br(?![^\s/>])|p>|/(?:[abip]|em|strong|span|div|li|td|font|h[1-6])>)", re.IGNORECASE)
_ENTITY = re.compile(rb"&(?:amp|lt|gt|quot|apos|nbsp|[lr][sd]quo|#\d++|#x[\da-fA-F]++);")

_UNSPACED = (
    "of the text is written without spaces, so whole phrases count as words. Set tokenize.tokenizer: chinese or "
    "japanese, or name a function of your own for Thai, Lao, Khmer or Burmese."
)
PROBLEM_WARNINGS: dict[TextProblem, str] = {
    "mostly_unspaced": f"Most {_UNSPACED}",
    "partly_unspaced": f"Some {_UNSPACED}",
    "turkish": "The letter İ is common in the text, but I is lowered to i, so Işık and ışık count as two words. "
    "Set tokenize.language: tr for Turkish, or tokenize.lowercase: turkish for Azerbaijani, to lower I to ı.",
    "html": "The text is full of HTML, so the names of its tags and entities count as words, such as br for <br /> "
    "and amp for &amp;. Set corpus.strip: html.",
}


@dataclass
class TextSigns:
    """These are the numbers of characters and tags in a text that may call for other settings."""

    unspaced: int = 0  # characters of scripts that are written without spaces
    phonetic: int = 0  # those of them that spell sounds
    runs: int = 0  # unbroken runs of them
    dotted: int = 0  # İ, under `lowercase: true`
    html: int = 0  # tags and entities


def count_html(text: bytes) -> int:
    """Return the number of common HTML tags and entities in a text."""
    return sum(len(sign.findall(text)) for start, sign in ((b"<", _TAG), (b"&", _ENTITY)) if start in text)


def find_problems(signs: Sequence[TextSigns], tokens: int, is_sample: bool = False) -> list[TextProblem]:
    """Return the problems of a text, given the signs in each of its pieces and its number of tokens."""
    problems: list[TextProblem] = []
    share = _unsegmented_share(signs, tokens)
    if share > (_SAMPLE_MOSTLY_UNSPACED if is_sample else _MOSTLY_UNSPACED):
        problems.append("mostly_unspaced")
    elif share > _PARTLY_UNSPACED:
        problems.append("partly_unspaced")
    if sum(each.dotted for each in signs) * _TOKENS_PER_SIGN > tokens:
        problems.append("turkish")
    html = sum(each.html for each in signs)
    if html >= _FEWEST_HTML_SIGNS and html * _TOKENS_PER_SIGN > tokens * (_SAMPLE_HTML_MARGIN if is_sample else 1):
        problems.append("html")
    return problems


def refused_problems(config: Config) -> dict[TextProblem, str]:
    """Return the problems that are errors under a config, each with the setting that would make it a warning."""
    refused: dict[TextProblem, str] = {}
    if "tokenizer" not in config.tokenize.model_fields_set:
        refused["mostly_unspaced"] = "tokenize.tokenizer: words"
    allows_html = "strip" in config.corpus.model_fields_set or any(
        each.format == "text" or ("strip" in each.model_fields_set and "html" not in each.strip)
        for each in (config.corpus, *config.corpus.entries)
    )
    if not allows_html:
        refused["html"] = "corpus.strip: []"
    return refused


def check_problems(problems: Iterable[TextProblem], config: Config) -> None:
    """Raise InputError for the first of the problems that the config does not allow."""
    refused = refused_problems(config)
    for problem in problems:
        if problem in refused:
            raise InputError(f"{PROBLEM_WARNINGS[problem]} To count the text as it stands, set {refused[problem]}.")


def _unsegmented_share(signs: Sequence[TextSigns], tokens: int) -> float:
    """Estimate the share of words that are in scripts without spaces. It is 0 if those are already segmented."""
    phonetic = sum(each.phonetic for each in signs)
    han = sum(each.unspaced for each in signs) - phonetic
    words = han / _HAN_CHARACTERS_PER_WORD + phonetic / _PHONETIC_CHARACTERS_PER_WORD
    runs = sum(each.runs for each in signs)
    return words / (words + max(0, tokens - runs)) if words > _MOST_WORDS_PER_RUN * runs else 0.0
