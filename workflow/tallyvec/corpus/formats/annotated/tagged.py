"""This module reads text whose words carry tags, as in The/DT miller/NN. It is plain text once they are removed."""

import functools
import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.cut_points import LINE_END, between_tokens
from tallyvec.corpus.formats.batches import Format
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.corpus.formats.text.plain import read_text
from tallyvec.kernels.characters import RECORD_LINE_END

_ITEM = re.compile(rb"[^\s%b]+" % RECORD_LINE_END)
# The Penn Treebank puts brackets around phrases, and a rule between paragraphs.
_LAYOUT = re.compile(r"[\[\]]|={4,}")
# A tag such as NN, np$, nn-tl, ^RB, PRON:pers or ``. In the People's Daily corpus, n]nt also closes a phrase.
_TAG = r"(?:[-^]?[A-Za-z][\w$*+:|^&.=\]-]{0,23}|[^\w\s/]{1,3}(?:-[a-z]{2})*)"
_TAGGED = re.compile(rf"(.+)/({_TAG})", re.ASCII)
# This matches mill_NN and and/or_CC, but not mill/N_NN, whose tag has an underscore.
_UNDERSCORED = re.compile(r"(?!.*/[A-Z][A-Z_]*$)(.+)_([A-Z][A-Z\d$|+-]*|[^\w/]{1,3}|-[A-Z]+-)", re.ASCII)
_NEXT_MORPHEME = re.compile(r"(?<=[A-Z])\+(?=[^A-Z+/][^/]*/[A-Z])")  # in Korean, as in 나/NP+는/JX

_SAMPLE_CHARACTERS = 4000
_FEWEST_ITEMS = 3
_TAGGED_SHARE = 0.9
_NOUN_SHARE = 0.1
_NOUN = re.compile(r"(?:n|n[cenprs][bgps]?|nom|noun|propn|subst)[\d$]?(?:[-:].*)?", re.IGNORECASE)  # in most tag sets
_PUNCTUATION = frozenset(",.!?;:，。、।")


def is_tagged(head: str) -> bool:
    """Tell whether a file that starts so is word/TAG text.

    Nearly every word must have a tag. So may those in a list of paths or of pairs such as and/or, so the tags must
    also differ, and include those of nouns or of punctuation.
    """
    sample = head[:_SAMPLE_CHARACTERS]
    if sample.count("/") < max(_FEWEST_ITEMS, sample.count(" ") // 4):  # this clears prose quickly
        return False
    items = [each for item in sample.split() if not _LAYOUT.fullmatch(item) for each in _NEXT_MORPHEME.split(item)]
    pairs = [pair.groups() for pair in map(_TAGGED.fullmatch, items) if pair and "/" not in pair[1].replace("\\/", "")]
    lines = sum(bool(line.strip()) for line in sample.splitlines())
    if len(pairs) < _TAGGED_SHARE * len(items) or len(pairs) <= lines or len({tag for _, tag in pairs}) < 2:
        return False
    has_punctuation = any(word in _PUNCTUATION and (tag.isupper() or len(tag) <= 2) for word, tag in pairs)
    return has_punctuation or sum(bool(_NOUN.fullmatch(tag)) for _, tag in pairs) >= _NOUN_SHARE * len(pairs)


def _without_tags(blocks: Iterable[bytes]) -> Iterator[bytes]:
    words_of = functools.lru_cache(maxsize=1 << 15)(_words_of)
    for block in between_tokens(blocks, at_spaces_only=True):
        yield _ITEM.sub(lambda item: words_of(item[0]), block)


def _words_of(item: bytes) -> bytes:
    """Return the word of a tagged item, or its morphemes. An item without a tag stays as it is."""
    text = item.decode(errors="ignore")
    if _LAYOUT.fullmatch(text):
        return b""
    if pair := _UNDERSCORED.fullmatch(text):
        return token_text([pair[1]]).encode()
    words = (pair[1] if (pair := _TAGGED.fullmatch(each)) else each for each in _NEXT_MORPHEME.split(text))
    return token_text((word.removeprefix("[") or word).replace("\\/", "/") for word in words).encode()


TAGGED = Format(
    "tagged",
    functools.partial(read_text, join_lines=_without_tags),
    has_fields=False,
    is_plain=True,
    boundary=LINE_END,
    slowness=8,
)
