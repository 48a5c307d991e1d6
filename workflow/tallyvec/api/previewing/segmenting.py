"""These functions find the frequent strings that the Korean, Japanese or Chinese tokenizer splits or drops.

Those tokenizers are too slow for the whole sample. So strings are counted in the raw text, and only a few occurrences
of the frequent ones are tokenized.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from tallyvec.api.previewing.findings import SplitString
from tallyvec.api.previewing.languages import HAN, HANGUL, KATAKANA
from tallyvec.corpus.tokenizers.custom.loading import SplitLine
from tallyvec.corpus.tokenizers.normalize import normalize
from tallyvec.corpus.tokenizers.tokens import Tokenizer

_LETTERS = {"korean": HANGUL, "japanese": HAN + KATAKANA, "chinese": HAN}  # hiragana mostly spells grammar
# Chinese writes its grammar in the same script as its words. These tokens start or end a phrase, and hardly a word.
_CHINESE_GRAMMAR = frozenset("的 了 着 是 不 不是 没 没有 无法 在 为 而 太 很 也 都 就 这 那 一个 时 吗 呢 吧".split())  # noqa: SIM905
_LONE_LETTERS = "\u1100-\u11ff\u3131-\u318e"  # of Hangul, as in ㅋㅋ
_REPEATED_SIGN = re.compile(f"([{_LONE_LETTERS}]|[^\\w\\s])\\1*")
_SIGNS = re.compile(f"[{_LONE_LETTERS}]+|([^\\w\\s])\\1*")
_CODE_POINTS = 0x110000
_LONGEST = 10  # characters
_LEAST_COUNT = 5
_LEAST_COHESION = 0.25
_FRAGMENT = 0.9  # a string that this often stands in one longer string is only a part of that
_MOST_TRIED = 1500
_TRIES = 8  # occurrences of each string
_MOST_EXCEPTIONS = 0.25  # of those, since a tokenizer's choice varies with the context
_CONTEXT = 8  # characters on each side
_MOST_SPLIT = 60
_MOST_DROPPED = 15


def normalized_text(texts: Iterable[bytes], tokenizer: Tokenizer) -> str:
    """Return the texts' lines as the segmenter gets them, and each only once, so that spam makes no string frequent."""
    text = b"\n".join(texts).decode()
    if tokenizer.settings.normalize == "nfkc":
        text = unicodedata.normalize("NFKC", text)
    return "\n".join(dict.fromkeys(re.split("[\n\x1e\x1f]", normalize(text, tokenizer.settings.lowercase))))


def split_strings(text: str, segment: SplitLine, language: str) -> list[SplitString]:
    """Return the commonest strings that look like words, and that the tokenizer nearly always cuts into several."""
    counts = _frequent_strings(text, _LETTERS[language])
    found: list[SplitString] = []
    for string in _word_like(counts)[:_MOST_TRIED]:
        is_longer_form = any(each.text in string for each in found)  # as 핵꿀잼 is of 꿀잼
        tokens = [] if is_longer_form else _usual_pieces(string, counts[string], text, segment)
        if tokens and not (language == "chinese" and {tokens[0], tokens[-1]} & _CHINESE_GRAMMAR):
            found.append(SplitString(string, counts[string], tokens))
            if len(found) == _MOST_SPLIT:
                break
    return found


def dropped_strings(text: str, segment: SplitLine) -> list[tuple[str, int]]:
    """Return the commonest lone letters and symbols that give no token. ㅋㅋㅋㅋ is counted as ㅋㅋ."""
    counts: Counter[str] = Counter()
    for signs, count in Counter(match[0] for match in _SIGNS.finditer(text)).items():
        if unicodedata.category(signs[0])[0] in "LS":
            counts[_REPEATED_SIGN.sub(lambda run: run[0][:2], signs)] += count
    dropped = (
        (string, count)
        for string, count in counts.most_common(_MOST_TRIED)
        if count > 1 and not any(string[0] in "".join(segment(each)) for each in _contexts(string, count, text))
    )
    return list(itertools.islice(dropped, _MOST_DROPPED))


def _frequent_strings(text: str, letters: str) -> dict[str, int]:
    """Count the frequent strings of these letters. Each round extends only those that the one before found."""
    text = " ".join(re.findall(f"[{letters}]+", text)) + " "
    characters = np.frombuffer(text.encode("utf-32-le"), "<u4")
    starts = np.arange(len(text))
    numbers = np.zeros(len(text), np.int64)  # of the string at each start
    counts: dict[str, int] = {}
    for length in range(1, _LONGEST + 2):  # one more, to tell the fragments of longer strings
        last = characters[starts + length - 1]
        is_letter = last != ord(" ")
        starts, keys = starts[is_letter], (numbers * _CODE_POINTS + last)[is_letter]
        _, firsts, numbers, own = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        is_frequent = own >= _LEAST_COUNT
        strings = (text[start : start + length] for start in starts[firsts[is_frequent]].tolist())
        counts.update(zip(strings, own[is_frequent].tolist(), strict=True))
        starts, numbers = starts[is_frequent[numbers]], numbers[is_frequent[numbers]]
    return counts


def _word_like(counts: dict[str, int]) -> list[str]:
    """Return the strings that hold together and are no fragments, the commonest first.

    A string holds together if, wherever it is cut, it accounts for much of the use of one of the two halves.
    """
    fragments = {
        part
        for string, count in counts.items()
        for part in (string[1:], string[:-1])
        if part and count >= _FRAGMENT * counts[part]
    }

    def holds_together(string: str) -> bool:
        rarer_halves = (min(counts[string[:cut]], counts[string[cut:]]) for cut in range(1, len(string)))
        return counts[string] >= _LEAST_COHESION * max(rarer_halves)

    whole = (string for string in counts if 1 < len(string) <= _LONGEST and string not in fragments)
    return sorted(filter(holds_together, whole), key=lambda string: -counts[string])


def _usual_pieces(string: str, count: int, text: str, segment: SplitLine) -> list[str]:
    """Return the tokens that a string is usually cut into, or none if it is often read in another way.

    They must spell the whole string. That rules out a Korean word with its particle or ending, which is dropped.
    """
    readings: Counter[tuple[str, ...]] = Counter()
    for context in _contexts(string, count, text):
        readings[_pieces(string, list(segment(context)))] += 1
        if readings[()] > _MOST_EXCEPTIONS * min(count, _TRIES):
            return []
    return list(readings.most_common(1)[0][0])


def _pieces(string: str, tokens: list[str]) -> tuple[str, ...]:
    """Return two or more consecutive tokens that spell the string, or none. A repeated token makes no word."""
    for start, stop in itertools.combinations(range(len(tokens) + 1), 2):
        if len(set(tokens[start:stop])) > 1 and "".join(tokens[start:stop]) == string:
            return tuple(tokens[start:stop])
    return ()


def _contexts(string: str, count: int, text: str) -> Iterator[str]:
    """Yield a few of a string's `count` occurrences from all over the text, each with some of its line."""
    step = max(1, count // _TRIES)
    for match in itertools.islice(re.finditer(re.escape(string), text), 0, step * _TRIES, step):
        before = text[max(0, match.start() - _CONTEXT) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + _CONTEXT].partition("\n")[0]
        yield before + string + after
