"""The character n-grams of `<word>`, for subword vectors."""

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array
from tallyvec.kernels.jit import kernel
from tallyvec.kernels.words import Words

_SHORTEST, _LONGEST = min(NGRAM_LENGTHS), max(NGRAM_LENGTHS)
_LF, _OPEN, _CLOSE = b"\n<>"


def ngrams(words: Words) -> tuple[Words, Array]:
    """Every n-gram of every word, repeats included, and the index of the word that each came from."""
    characters = len(words.text) + len(words)
    text = np.empty(characters * sum(n + 1 for n in NGRAM_LENGTHS), np.uint8)
    owners = np.empty(characters * len(NGRAM_LENGTHS), np.int32)
    marked = np.empty(int(np.diff(words.starts).max(initial=0)) + 1, np.uint8)
    size, count = _ngrams(words.text, words.starts, marked, text, owners)
    return Words.parse(text[:size]), owners[:count]


@kernel
def _ngrams(words: Array, starts: Array, marked: Array, text: Array, owners: Array) -> tuple[int, int]:
    size = count = 0
    for word in range(len(starts) - 1):
        length = starts[word + 1] - starts[word] + 1
        for at in range(1, length - 1):
            marked[at] = words[starts[word] + at - 1]
        marked[0], marked[length - 1] = _OPEN, _CLOSE
        for start in range(length):
            if marked[start] & 0xC0 == 0x80:  # inside a character
                continue
            characters = 0
            for stop in range(start + 1, length + 1):
                if stop < length and marked[stop] & 0xC0 == 0x80:
                    continue
                characters += 1
                if characters >= _SHORTEST:
                    for at in range(start, stop):
                        text[size + at - start] = marked[at]
                    text[size + stop - start], owners[count] = _LF, word
                    size, count = size + stop - start + 1, count + 1
                if characters == _LONGEST:
                    break
    return size, count
