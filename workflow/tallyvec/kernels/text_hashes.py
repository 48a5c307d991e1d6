"""Files and documents are hashed as polynomials with a term for each token (Karp and Rabin 1987).

A hash depends on the tokens' spellings and not on their ids, and the hashes of pieces combine into that of the whole,
so it is the same however a corpus is cut.

Each hash is two residues modulo a prime of 61 bits. Modulo 2**64, some short patterns would collide for any base.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, intrinsic, ir, kernel, types, uint64
from tallyvec.kernels.words import Words

PRIME = 2**61 - 1
# These were drawn at random, one for each residue. Other values would change every fingerprint.
BASES = (0x12C9F5A7D3B86E41, 0x0B7E43D19A5C2F87)
DOCUMENT_START = (0x1D4A68F20C93B7E5, 0x06F1B8C54E27D9A3)  # added to the term of a document's first token
_BYTE_BASES = (0x0E85D2369FB14C7B, 0x19370CAE6B52F8D1)
_BITS = 61
_LF = ord("\n")


def hash_lines(text: Array) -> Array:
    """Return a row with the hash of each line of some bytes."""
    hashes = np.empty((np.count_nonzero(text == _LF), 2), np.uint64)
    _hash_lines(text, hashes)
    return hashes


def hash_runs(
    ids: Array, words: Array, stops: Array, files: Array, values: Array, in_document: bool
) -> tuple[Array, Array]:
    """Return the number of tokens in each file, and the hashes of its tokens and of each column of `values`.

    Run n ends at `stops[n]` in `ids`, and lies in the file `files[n]`. Its tokens share the hashes in `values[n]`.
    `words` has the hash of each id, and `in_document` tells whether a token comes just before the first id.
    """
    tokens = np.zeros(files[-1] + 1, np.int64)
    hashes = np.zeros((len(tokens), 1 + values.shape[1], 2), np.uint64)
    _hash_runs(ids, words, stops, files, values, in_document, tokens, hashes)
    return tokens, hashes % np.uint64(PRIME)


def hash_documents(words: Words, ids: Array, out: Array) -> None:
    """Write a hash into `out` for each run of ids other than 0, which is a document boundary."""
    _hash_documents(ids, hash_lines(words.text), out)


def concatenated(first: Sequence[int], second: Sequence[int], second_tokens: int) -> list[int]:
    """Return the hash of two runs of tokens, one after the other, given the hash of each."""
    shifts = (pow(base, second_tokens, PRIME) for base in BASES)
    return [(a * shift + b) % PRIME for a, b, shift in zip(first, second, shifts, strict=True)]


@intrinsic
def _folded_product(_: Any, one: Any, other: Any) -> Any:
    """Multiply in 128 bits, and add the product's high bits to its low 61, which keeps its residue."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        halves = builder.and_(product, wide(PRIME)), builder.lshr(product, wide(_BITS))
        return builder.add(*(builder.trunc(half, narrow) for half in halves))

    return types.uint64(types.uint64, types.uint64), generate


@helper
def _times(one: Any, other: Any) -> Any:
    """Return a number below PRIME + 8 that has the product's residue. The product must be below 7 * 2**122."""
    folded = _folded_product(uint64(one), uint64(other))
    return (folded & uint64(PRIME)) + (folded >> uint64(_BITS))


@kernel
def _hash_lines(text: Array, hashes: Array) -> None:
    line = 0
    one = other = uint64(1)
    for byte in text:
        one = _times(one + uint64(byte), _BYTE_BASES[0])
        other = _times(other + uint64(byte), _BYTE_BASES[1])
        if byte == _LF:
            hashes[line, 0], hashes[line, 1] = one % uint64(PRIME), other % uint64(PRIME)
            line += 1
            one = other = uint64(1)


@kernel
def _hash_documents(ids: Array, words: Array, out: Array) -> None:
    found = 0
    one = other = uint64(0)
    for at in range(len(ids)):
        if ids[at]:
            one = _times(one, BASES[0]) + words[ids[at], 0]
            other = _times(other, BASES[1]) + words[ids[at], 1]
            if at + 1 == len(ids) or not ids[at + 1]:
                out[found, 0], out[found, 1] = one % uint64(PRIME), other % uint64(PRIME)
                found += 1
                one = other = uint64(0)


@kernel
def _hash_runs(
    ids: Array, words: Array, stops: Array, files: Array, values: Array, in_document: bool, tokens: Array, hashes: Array
) -> None:
    start = 0
    for run in range(len(stops)):
        file = files[run]
        one, other = hashes[file, 0, 0], hashes[file, 0, 1]
        power = other_power = uint64(1)
        for word in ids[start : stops[run]]:
            if word:
                is_first = uint64(not in_document)
                one = _times(one, BASES[0]) + words[uint64(word), 0] + is_first * uint64(DOCUMENT_START[0])
                other = _times(other, BASES[1]) + words[uint64(word), 1] + is_first * uint64(DOCUMENT_START[1])
                power, other_power = _times(power, BASES[0]), _times(other_power, BASES[1])
                tokens[file] += 1
            in_document = word != 0
        hashes[file, 0, 0], hashes[file, 0, 1] = one, other
        start = stops[run]
        # A column's term for each token is its value times (base - 1), so a run's terms sum to value * (power - 1).
        for column in range(values.shape[1]):
            for half in range(2):
                value = values[run, column, half]
                shifted = _times(hashes[file, column + 1, half] + value, other_power if half else power)
                hashes[file, column + 1, half] = shifted + (uint64(PRIME) - value)
