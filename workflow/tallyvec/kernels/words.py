"""A word list is stored as UTF-8 bytes with one word a line, and a hash table gives words their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import helper, intrinsic, ir, kernel, prefetch, trailing_zeros, types, uint64

HASH_RANGE = 1 << 16  # `Words.hashes` lie below this
ABSENT = -1
_LF = ord("\n")
_ANY_LENGTH = 2**62
_GROUP = 256  # words that are looked up together
_ONES = np.uint64(0x0101010101010101)  # the lowest bit of each byte
_HIGH_BITS = np.uint64(0x8080808080808080)  # the highest bit of each byte
_LONG = np.uint64(1 << 63)  # set in a key that is a hash rather than the word itself

# Odd multipliers carry a key's low bits upward, and the shifts bring the high ones down.
_MIX_1 = np.uint64(0x9E3779B97F4A7C15)
_MIX_2 = np.uint64(0xD6E8FEB86659FD93)
_OUTER_SHIFT = 32
_INNER_SHIFT = 29
_HASH_SHIFT = 48  # leaves a key's top bits, which lie below HASH_RANGE


@dataclass(frozen=True)
class Words:
    """The words lie in one array of bytes, which takes a fraction of the memory of Python strings."""

    text: Array  # uint8; a line feed ends every word
    starts: Array  # int64, one more than there are words

    @classmethod
    def parse(cls, text: Array) -> Self:
        return cls(text, np.append(0, np.flatnonzero(text == _LF) + 1))

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        return cls.parse(np.frombuffer(bytearray("".join(f"{word}\n" for word in words).encode()), np.uint8))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, indices: Array) -> "Words":
        starts = np.append(0, np.cumsum(self.starts[indices + 1] - self.starts[indices]))
        text = np.empty(starts[-1], np.uint8)
        _gather(self.text, self.starts, indices, text)
        return Words(text, starts)

    def hashes(self) -> Array:
        """Return a hash of each word that is the same in every process."""
        hashes = np.empty(len(self), np.uint16)
        _hash(self.text, hashes)
        return hashes

    def ranking(self, counts: Array) -> Array:
        """Return the indices in order of descending count, with ties in code point order."""
        if counts.shape != (len(self),):
            raise ValueError(f"{len(self)} words have counts of shape {counts.shape}")
        return _rank(self.text, self.starts, counts, np.arange(len(self)), np.empty(len(self), np.int64))


class Lexicon:
    """A lexicon numbers distinct words in order of arrival. It needs about 32 bytes a word, plus the word's text."""

    def __init__(self, words: int = 0, text_bytes: int = 0) -> None:
        self.size = 0
        self._text = np.empty(text_bytes, np.uint8)
        self._starts = np.zeros(words + 1, np.int64)
        self._keys = np.empty(words, np.uint64)
        self._slots = np.full(_slots_for(words), ABSENT, np.int32)

    @classmethod
    def of(cls, words: Words) -> Self:
        lexicon = cls(len(words), len(words.text))
        lexicon.add(words.text)
        return lexicon

    @property
    def words(self) -> Words:
        return Words(self._text[: self._starts[self.size]], self._starts[: self.size + 1])

    def add(self, text: Array, longest: int = _ANY_LENGTH) -> tuple[Array, int]:
        """Add each line of `text`. Return their ids, and how many were skipped for having over `longest` bytes."""
        ids = np.empty(np.count_nonzero(text == _LF), np.int32)
        self._reserve(self.size + len(ids), self._starts[self.size] + len(text))
        self.size, found = self._look_up(text, True, longest, ids)
        return ids[:found], len(ids) - found

    def find(self, text: Array) -> Array:
        """Return the id of each line of `text`, or ABSENT."""
        ids = np.empty(np.count_nonzero(text == _LF), np.int32)
        self._look_up(text, False, _ANY_LENGTH, ids)
        return ids

    def _look_up(self, text: Array, insert: bool, longest: int, ids: Array) -> tuple[int, int]:
        table = (self._slots, self._keys, self._starts, self._text)
        group = (np.empty(_GROUP, np.uint64), np.empty(_GROUP, np.uint64), np.empty(_GROUP + 1, np.int64))
        return _look_up(text, *table, *group, self.size, insert, longest, ids)

    def _reserve(self, words: int, text_bytes: int) -> None:
        if text_bytes > len(self._text):
            self._text = _grown(self._text[: self._starts[self.size]], _with_headroom(text_bytes))
        if words > len(self._keys):
            self._keys = _grown(self._keys[: self.size], _with_headroom(words))
            self._starts = _grown(self._starts[: self.size + 1], len(self._keys) + 1)
        if _slots_for(words) > len(self._slots):
            self._slots = np.full(_slots_for(words), ABSENT, np.int32)
            _rehash(self._keys[: self.size], self._slots)


def _with_headroom(size: int) -> int:
    """Add half to a size, so that growing arrays are rarely copied."""
    return size * 3 // 2


def _slots_for(words: int) -> int:
    """Return a power of two that leaves over half of the slots free."""
    return 1 << int(2 * words + 1).bit_length()


def _grown(values: Array, size: int) -> Array:
    grown = np.empty(size, values.dtype)
    grown[: len(values)] = values
    return grown


@intrinsic
def _load_eight(_: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(text)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, types.intp), generate


@helper
def _eight_bytes(text: Array, at: int) -> Any:
    if at + 8 <= len(text):
        return _load_eight(text, at)
    value = uint64(0)
    for step in range(len(text) - at):
        value |= uint64(text[at + step]) << uint64(8 * step)
    return value


@helper
def _mix(key: Any) -> Any:
    key = (key ^ key >> uint64(_OUTER_SHIFT)) * _MIX_1
    key = (key ^ key >> uint64(_INNER_SHIFT)) * _MIX_2
    return key ^ key >> uint64(_OUTER_SHIFT)


@helper
def _read_word(text: Array, start: int) -> tuple[Any, int]:
    """Return a word's key and the next word's offset. The key is the word itself up to 7 bytes, or else a hash."""
    at = start
    digest = uint64(0)
    while at < len(text):
        eight = _eight_bytes(text, at)
        matches = eight ^ _ONES * uint64(_LF)
        line_feeds = (matches - _ONES) & ~matches & _HIGH_BITS
        if line_feeds:
            eight &= line_feeds ^ (line_feeds - uint64(1))
            stop = at + np.int64(trailing_zeros(line_feeds) >> uint64(3)) + 1
            key = eight if at == start else (digest ^ eight) | _LONG
            return key, stop  # type: ignore[return-value]
        digest = _mix(digest ^ eight)
        at += 8
    raise ValueError("the last word has no line feed")


@helper
def _same(text: Array, start: int, stop: int, known: Array, at: int, end: int) -> bool:
    """Compare two words of 8 bytes or more. Up to 24 bytes, no branch depends on their length."""
    if end - at != stop - start:
        return False
    last = stop - start - 8
    differences = uint64(0)
    for step in range(0, max(24, stop - start), 8):
        differences |= _load_eight(text, start + min(step, last)) ^ _load_eight(known, at + min(step, last))
    return differences == 0


@kernel
def _look_up(
    text: Array,
    slots: Array,
    keys: Array,
    starts: Array,
    known: Array,
    group_keys: Array,
    group_slots: Array,
    group_starts: Array,
    size: int,
    insert: bool,
    longest: int,
    ids: Array,
) -> tuple[int, int]:
    """A look-up is a chain of three cache misses, so each link is first prefetched for a whole group of words."""
    mask = uint64(len(slots) - 1)
    stop = 0
    found = 0
    while stop < len(text):
        count = 0
        group_starts[0] = stop
        while count < _GROUP and stop < len(text):
            key, stop = _read_word(text, stop)
            slot = _mix(key) & mask
            prefetch(slots, np.int64(slot))
            group_keys[uint64(count)] = key
            group_slots[uint64(count)] = slot
            count += 1
            group_starts[uint64(count)] = stop
        for at in range(count):
            prefetch(keys, np.int64(slots[group_slots[at]]))
            prefetch(starts, np.int64(slots[group_slots[at]]))
        for at in range(count):
            prefetch(known, starts[uint64(max(0, slots[group_slots[at]]))])

        for at in range(count):
            start, stop, key, slot = group_starts[at], group_starts[at + 1], group_keys[at], group_slots[at]
            if stop - start > longest + 1:
                continue
            while slots[slot] != ABSENT:
                other = uint64(slots[slot])
                if keys[other] == key and (
                    key < _LONG or _same(text, start, stop, known, starts[other], starts[other + uint64(1)])
                ):
                    break
                slot = (slot + uint64(1)) & mask
            word = int(slots[slot])
            if word == ABSENT and insert:
                word = size
                slots[slot] = size
                keys[size] = key
                for step in range(stop - start):
                    known[starts[size] + step] = text[start + step]
                starts[size + 1] = starts[size] + stop - start
                size += 1
            ids[uint64(found)] = word
            found += 1
    return size, found


@kernel
def _rehash(keys: Array, slots: Array) -> None:
    mask = uint64(len(slots) - 1)
    for word in range(len(keys)):
        slot = _mix(keys[word]) & mask
        while slots[slot] != ABSENT:
            slot = (slot + uint64(1)) & mask
        slots[slot] = word


@kernel
def _hash(text: Array, hashes: Array) -> None:
    at = 0
    for word in range(len(hashes)):
        key, at = _read_word(text, at)
        hashes[word] = _mix(key) >> uint64(_HASH_SHIFT)  # slots use the low bits


@kernel
def _gather(text: Array, starts: Array, indices: Array, out: Array) -> None:
    size = 0
    for word in indices:
        for at in range(starts[word], starts[word + 1]):
            out[size] = text[at]
            size += 1


@helper
def _ranks_before(text: Array, starts: Array, counts: Array, one: int, other: int) -> bool:
    if counts[one] != counts[other]:
        return counts[one] > counts[other]
    here = starts[one]
    there = starts[other]
    while text[here] == text[there] and text[here] != _LF:
        here += 1
        there += 1
    return text[here] == _LF or (text[there] != _LF and text[here] < text[there])


@kernel
def _rank(text: Array, starts: Array, counts: Array, order: Array, merged: Array) -> Array:
    """Rank by a bottom-up merge sort. NumPy would need a Python object, or a fixed width, for each word."""
    width = 1
    while width < len(order):
        for low in range(0, len(order), 2 * width):
            middle = min(low + width, len(order))
            high = min(low + 2 * width, len(order))
            left = low
            right = middle
            for at in range(low, high):
                if right == high or (left < middle and _ranks_before(text, starts, counts, order[left], order[right])):
                    merged[at] = order[left]
                    left += 1
                else:
                    merged[at] = order[right]
                    right += 1
        order, merged = merged, order
        width *= 2
    return order
