"""A document is known by two polynomial hashes of its tokens, modulo the prime 2⁶¹ - 1 (Karp and Rabin 1987).

Together they have 122 bits. They depend on the tokens' spellings and not on their ids, and the hashes of a document's
pieces combine into those of the whole, so they are the same however a corpus is cut.
"""

from collections.abc import Sequence

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, kernel, uint64
from tallyvec.kernels.words import Words

PRIME = 2**61 - 1
# The points at which the polynomials are evaluated, one for each hash. They are arbitrary.
_BYTE_BASES = (0x1A3C_97E5_52D8_6B41, 0x0C6F_21B9_E874_5D93)
_TOKEN_BASES = (0x15D2_8E4B_7A09_C3F7, 0x0973_F5A6_1CBE_48D5)
_MODULUS = np.uint64(PRIME)
_LOW_30 = np.uint64(2**30 - 1)
_LOW_31 = np.uint64(2**31 - 1)


def hash_documents(words: Words, ids: Array, out: Array) -> None:
    """Write a row of two hashes into `out` for each run of ids other than 0, which is a document boundary."""
    by_word = np.empty((len(words), 2), np.uint64)
    _hash_words(words.text, words.starts, np.array(_BYTE_BASES, np.uint64), by_word)
    _hash_runs(ids, by_word, np.array(_TOKEN_BASES, np.uint64), out)


def concatenated(first: Sequence[int], second: Sequence[int], second_tokens: int) -> list[int]:
    """Return the hashes of two runs of tokens, one after the other, given the hashes of each."""
    shifts = (pow(base, second_tokens, PRIME) for base in _TOKEN_BASES)
    return [(a * shift + b) % PRIME for a, b, shift in zip(first, second, shifts, strict=True)]


@helper
def _multiply_add(a: int, b: int, c: int) -> int:
    """Return `(a * b + c) % PRIME` for values below PRIME. Since 2⁶¹ is 1 modulo PRIME, high bits wrap around."""
    a_high, a_low = a >> uint64(31), a & _LOW_31
    b_high, b_low = b >> uint64(31), b & _LOW_31
    middle = a_high * b_low + a_low * b_high
    total = (
        uint64(2) * a_high * b_high + (middle >> uint64(30)) + ((middle & _LOW_30) << uint64(31)) + a_low * b_low + c
    )
    total = (total >> uint64(61)) + (total & _MODULUS)
    return total - _MODULUS if total >= _MODULUS else total


@kernel
def _hash_words(text: Array, starts: Array, bases: Array, out: Array) -> None:
    base_1, base_2 = bases[0], bases[1]
    for word in range(len(out)):
        first = second = uint64(1)  # from 0, leading zero bytes would count for nothing
        for byte in text[starts[word] : starts[word + 1]]:
            first = _multiply_add(first, base_1, uint64(byte))
            second = _multiply_add(second, base_2, uint64(byte))
        out[word, 0], out[word, 1] = first, second


@kernel
def _hash_runs(ids: Array, by_word: Array, bases: Array, out: Array) -> None:
    base_1, base_2 = bases[0], bases[1]
    found = 0
    first = second = uint64(0)
    for at in range(len(ids)):
        if ids[at]:
            first = _multiply_add(first, base_1, by_word[ids[at], 0])
            second = _multiply_add(second, base_2, by_word[ids[at], 1])
            if at + 1 == len(ids) or not ids[at + 1]:
                out[found, 0], out[found, 1] = first, second
                found += 1
                first = second = uint64(0)
