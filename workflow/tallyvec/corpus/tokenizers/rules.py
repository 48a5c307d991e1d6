"""Each release's tokenization rules are kept, so that a stored model splits queries as its corpus was split.

A vocabulary stores the version of its rules. To change how text is split, add a field that switches the change on by
default, switch it off for the earlier versions below, and raise RULES_VERSION.
"""

from dataclasses import dataclass, replace

from tallyvec.kernels.characters import INVISIBLE_MARKS, SOFT_HYPHEN


@dataclass(frozen=True)
class TokenRules:
    """These details of tokenization differ between releases. The defaults are those of this release."""

    invisible_marks: str = INVISIBLE_MARKS  # removed before the text is split
    plain_dotted_i: bool = True  # İ is lower-cased to i, where str.lower adds a combining dot
    whole_sequences: bool = True  # emoji sequences, Hebrew acronyms and Catalan l·l stay whole
    chinese_foreign_words: bool = True  # café is one token
    korean_whole_words: bool = True  # roots keep their suffix, and hashtags, mentions and other scripts count
    korean_beyond_tags: bool = True  # prefixes are joined to their words, and negations are kept whatever their tags


RULES_VERSION = 3
CURRENT_RULES = TokenRules()
_VERSION_2 = TokenRules(
    invisible_marks=SOFT_HYPHEN,
    plain_dotted_i=False,
    whole_sequences=False,
    chinese_foreign_words=False,
    korean_whole_words=False,
)
RULES_BY_VERSION = {
    1: replace(_VERSION_2, invisible_marks="", korean_beyond_tags=False),
    2: _VERSION_2,
    RULES_VERSION: CURRENT_RULES,
}
