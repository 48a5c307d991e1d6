"""Refusing text that is full of HTML, whose tags and entities would be counted as words."""

import re
from collections.abc import Collection

from tallyvec.config.keys import CorpusConfig
from tallyvec.errors import InputError

# Only what nothing but HTML has, so not <unk>, </s> or a < b. None holds a space, at which a block may end.
_TAG = re.compile(rb"<(?:br(?![^\s/>])|p>|/(?:[abip]|em|strong|span|div|li|td|font|h[1-6])>)", re.IGNORECASE)
_ENTITY = re.compile(rb"&(?:amp|lt|gt|quot|apos|nbsp|[lr][sd]quo|#\d++|#x[\da-fA-F]++);")
_TOKENS_A_SIGN = 1000  # with fewer, it is more than a stray tag here and there
_FEWEST_SIGNS = 3

FULL_OF_HTML = (
    "The text is full of HTML, so the names of its tags and entities count as words, such as br for <br /> and amp "
    "for &amp;. Set corpus.strip: html."
)


def count_html(text: bytes) -> int:
    """Return the number of common tags and entities."""
    return sum(len(sign.findall(text)) for start, sign in ((b"<", _TAG), (b"&", _ENTITY)) if start in text)


def is_full_of_html(signs: int, tokens: int) -> bool:
    return signs >= _FEWEST_SIGNS and signs * _TOKENS_A_SIGN > tokens


def allows_html(settings: CorpusConfig) -> bool:
    """Whether the config says what to strip, or asks for some files to be counted as they stand."""
    return "strip" in settings.model_fields_set or any(
        each.format == "text" or ("strip" in each.model_fields_set and "html" not in each.strip)
        for each in (settings, *settings.entries)
    )


def refuse_html(warnings: Collection[str], settings: CorpusConfig) -> None:
    """Raise where a corpus with these warnings is full of HTML. They are stored, and outlast the tokens."""
    if FULL_OF_HTML in warnings and not allows_html(settings):
        raise InputError(f"{FULL_OF_HTML} To count the text as it stands, set corpus.strip: [].")
