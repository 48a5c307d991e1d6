"""This kernel extracts the character n-grams of `<word>`, for subword vectors."""

import numpy as np

from tallyvec.kernels.arrays import NGRAM_LENGTHS, Array
from tallyvec.kernels.jit import kernel
from tallyvec.kernels.words import Words

_SHORTEST = min(NGRAM_LENGTHS)
_LONGEST = max(NGRAM_LENGTHS)
_LF = ord("\n")
_OPEN = ord("<")
_CLOSE = ord(">")
_TOP_BITS = 0xC0
_CONTINUATION = 0x80  # the top bits of every byte of a UTF-8 character but its first


def ngrams(words: Words) -> tuple[Words, Array]:
    """Return every n-gram of every word, repeats included, and the index of the word that each came from."""
    characters = len(words.text) + len(words)
    text = np.empty(characters * sum(n + 1 for n in NGRAM_LENGTHS), np.uint8)
    owners = np.empty(characters * len(NGRAM_LENGTHS), np.int32)
    marked = np.empty(int(np.diff(words.starts).max(initial=0)) + 1, np.uint8)
    size, count = _ngrams(words.text, words.starts, marked, text, owners)
    return Words.parse(text[:size]), owners[:count]


@kernel
def _ngrams(words: Array, starts: Array, marked: Array, text: Array, owners: Array) -> tuple[int, int]:
    size = 0
    count = 0
    for word in range(len(starts) - 1):
        length = starts[word + 1] - starts[word] + 1
        for at in range(1, length - 1):
            marked[at] = words[starts[word] + at - 1]
        marked[0] = _OPEN
        marked[length - 1] = _CLOSE
        for start in range(length):
            if marked[start] & _TOP_BITS == _CONTINUATION:  # inside a character
                continue
            characters = 0
            for stop in range(start + 1, length + 1):
                if stop < length and marked[stop] & _TOP_BITS == _CONTINUATION:
                    continue
                characters += 1
                if characters >= _SHORTEST:
                    for at in range(start, stop):
                        text[size + at - start] = marked[at]
                    text[size + stop - start] = _LF
                    owners[count] = word
                    size = size + stop - start + 1
                    count += 1
                if characters == _LONGEST:
                    break
    return size, count
