"""The Chinese tokenizer is Jieba, except for the words that Jieba would split at a character that it does not know."""

import importlib
import re
from collections.abc import Sequence

from tallyvec.corpus.tokenizers.custom.loading import SplitLine
from tallyvec.corpus.tokenizers.rules import TokenRules

_LETTERS = "\xc0-\xd6\xd8-\xf6\xf8-\u052f\u1e00-\u1fff\uac00-\ud7a3"  # accented Latin, Greek, Cyrillic, Hangul
_FOREIGN_WORD = f"(?<![A-Za-z])[A-Za-z]*+[{_LETTERS}][A-Za-z{_LETTERS}]*"


def chinese(user_words: Sequence[str], rules: TokenRules) -> SplitLine:
    """Build the tokenizer. Words such as café, and a user's words such as 哈利·波特, bypass Jieba."""
    jieba = importlib.import_module("rjieba")
    if user_words:
        jieba = jieba.Jieba()  # the module's own dictionary is shared by every run in this process
    for word in user_words:
        jieba.add_word(word, None, None)  # with a frequency that is high enough to keep it whole
    cut = jieba.cut
    if not rules.chinese_foreign_words:
        return cut
    still_split = sorted((word for word in user_words if cut(word) != [word]), key=len, reverse=True)
    bypassing = re.compile(f"({'|'.join([*map(re.escape, still_split), _FOREIGN_WORD])})")

    def segment(line: str) -> list[str]:
        tokens: list[str] = []
        for number, piece in enumerate(bypassing.split(line)):
            tokens += [piece] if number % 2 else cut(piece)
        return tokens

    return segment
