"""This kernel averages each word's usages in each slice.

That mean is a weighted sum of the neighbours' vectors. The weights are summed first, so that a distinct neighbour's
vector is read once for a word and a slice, and not once for each window that holds it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallyvec.kernels.arrays import CACHE_LINE, Array
from tallyvec.kernels.jit import helper, kernel, prefetch, uint64
from tallyvec.kernels.usages import NO_WORD

BATCH_IDS = 1 << 21  # in the windows of one batch
_MEANS_AT_ONCE = 1 << 19  # values
_FLOATS_PER_LINE = CACHE_LINE // 4
_ROWS_AHEAD = 6  # between a prefetch and its use
_END = -1  # of a linked list


class _Sums(NamedTuple):
    """A sparse accumulator has a weight for NO_WORD and for each word, and lists the places that are not zero."""

    weights: Array
    touched: Array


class _Slices(NamedTuple):
    """These arrays hold the current word's sums in each slice."""

    tokens: Array
    documents: Array
    has_vector: Array  # whether any neighbour has one
    totals: Array
    seen: Array  # a list of the slices that have tokens


class _Lists(NamedTuple):
    """The current word's records in a batch are linked into a list for each slice."""

    heads: Array
    tails: Array
    links: Array  # for each record, the next of its slice
    used: Array  # the slices that have a list, in the order of their first records


def slice_means(
    batches: Iterable[tuple[Array, Array]], weights: Array, slice_of: Array, rows: Array, has_vector: Array, least: int
) -> Iterator[tuple[Array, Array]]:
    """Yield keys `slice * words + word` and mean usages, from sorted keys `word * documents + document` and windows.

    `slice_of` has each document's slice, or a negative number. A word is skipped in a slice where it has fewer than
    `least` tokens, or no neighbour with a vector. The bits of a slice's means depend neither on the batches, nor on the
    other columns, nor on the other slices.
    """
    words, dims = rows.shape
    slices = int(slice_of.max(initial=0)) + 1
    size = max(1, BATCH_IDS // (len(weights) + 3))  # a key and a link take the room of three ids
    of_document, of_slice = (_Sums(np.zeros(words + 1), np.empty(words + 2, np.uint32)) for _ in range(2))
    tokens, documents, seen, tails, used = np.zeros((5, slices), np.int64)
    sums = _Slices(tokens, documents, np.zeros(slices, bool), np.zeros((slices, dims)), seen)
    lists = _Lists(np.full(slices, _END), tails, np.empty(size, np.int32), used)
    state = np.zeros(3, np.int64)
    capacity = slices + _MEANS_AT_ONCE // dims
    for keys, ids, following in _rebatched(batches, size, len(weights), len(slice_of)):
        start = 0
        while start < len(keys):
            ended, means = np.empty(capacity, np.int64), np.empty((capacity, dims), np.float32)
            given = keys, ids, start, following, weights, slice_of, rows, has_vector, least
            start, count = _add_words(*given, state, of_document, of_slice, sums, lists, ended, means)
            if count:
                yield ended[:count], means[:count]


def _rebatched(
    batches: Iterable[tuple[Array, Array]], size: int, width: int, documents: int
) -> Iterator[tuple[Array, Array, int]]:
    """Yield at most `size` records at a time, with the key that follows them or -1. Each overwrites the last.

    They end with a word, or else with a document, if they can. So where a word is cut depends on that word alone.
    """
    keys, ids = np.empty(size + 1, np.int64), np.empty((size + 1, width), np.int32)
    held = 0
    for more_keys, more_ids in batches:
        while len(more_keys):
            taken = min(len(more_keys), len(keys) - held)
            keys[held : held + taken], ids[held : held + taken] = more_keys[:taken], more_ids[:taken]
            more_keys, more_ids = more_keys[taken:], more_ids[taken:]
            held += taken
            if held == len(keys):
                cut = int(keys.searchsorted(keys[-1] // documents * documents) or keys.searchsorted(keys[-1]) or size)
                yield keys[:cut], ids[:cut], int(keys[cut])
                held -= cut
                keys[:held], ids[:held] = keys[cut:], ids[cut:]
    yield keys[:held], ids[:held], -1


@helper
def _add(sums: _Sums, count: int, place: int, weight: float) -> int:
    before = sums.weights[uint64(place)]
    sums.weights[uint64(place)] = before + weight
    sums.touched[uint64(count)] = place
    return count + (before == 0)


@helper
def _add_rows(sums: _Sums, count: int, rows: Array, has_vector: Array, total: Array) -> bool:
    """Add the touched words' weighted rows to `total`, clear the sums, and return whether any word has a vector."""
    dims = len(total)
    found = False
    weights, touched = sums
    for at in range(count):
        ahead = np.int64(touched[min(at + _ROWS_AHEAD, count - 1)]) + NO_WORD
        for line in range(dims // _FLOATS_PER_LINE + 1):
            prefetch(rows, ahead * dims + line * _FLOATS_PER_LINE)
        place = np.int64(touched[at])
        if place > 0:
            word = uint64(place + NO_WORD)
            weight = weights[place]
            found = found or has_vector[word]
            for column in range(dims):
                total[column] += weight * rows[word, column]
        weights[place] = 0
    return found


@helper
def _link(keys: Array, start: int, slice_of: Array, sums: _Slices, seen: int, lists: _Lists) -> tuple[int, int, int]:
    """Link one word's records by slice. Return where they stop, and the new lengths of `sums.seen` and `lists.used`."""
    first_key = keys[start] // len(slice_of) * len(slice_of)
    at, used = start, 0
    while at < len(keys) and keys[at] - first_key < len(slice_of):
        number = slice_of[uint64(keys[at] - first_key)]
        if number >= 0:
            if lists.heads[number] == _END:
                lists.heads[number] = at
                lists.used[used] = number
                used += 1
            else:
                lists.links[lists.tails[number]] = at
            lists.tails[number] = at
            lists.links[at] = _END
            if not sums.tokens[number]:
                sums.seen[seen] = number
                seen += 1
            sums.tokens[number] += 1
        at += 1
    return at, seen, used


@helper
def _end_word(
    word: int, words: int, least: int, sums: _Slices, seen: int, count: int, ended: Array, means: Array
) -> int:
    """Write a word's means from row `count` on, clear its sums, and return the new number of rows."""
    for number in sums.seen[:seen]:
        if sums.tokens[number] >= least and sums.has_vector[number]:
            ended[count] = number * words + word
            for column in range(means.shape[1]):
                means[count, column] = sums.totals[number, column] / sums.documents[number]
            count += 1
        if sums.documents[number]:
            for column in range(means.shape[1]):
                sums.totals[number, column] = 0
        sums.tokens[number] = sums.documents[number] = 0
        sums.has_vector[number] = False
    return count


@kernel
def _add_words(
    keys: Array,
    ids: Array,
    start: int,
    following: int,
    weights: Array,
    slice_of: Array,
    rows: Array,
    has_vector: Array,
    least: int,
    state: Array,
    of_document: _Sums,
    of_slice: _Sums,
    sums: _Slices,
    lists: _Lists,
    ended: Array,
    means: Array,
) -> tuple[int, int]:
    """Add a batch's words from `start` on, while there is room for their means. Return the next start, and how many."""
    size, in_document, seen = state  # the first two are of a document that the last batch left unfinished
    count = 0
    while start < len(keys) and count + len(sums.tokens) <= len(ended):
        word = keys[start] // len(slice_of)
        start, seen, used = _link(keys, start, slice_of, sums, seen, lists)
        is_whole = start < len(keys) or following // len(slice_of) != word
        for number in lists.used[:used]:
            is_too_rare = is_whole and not size and sums.tokens[number] < least
            at = _END if is_too_rare else lists.heads[number]
            lists.heads[number] = _END
            in_slice = 0
            while at != _END:
                size += 1
                for step in range(len(weights)):
                    in_document = _add(of_document, in_document, ids[uint64(at), step] - NO_WORD, weights[step])
                if keys[at] != (keys[at + 1] if at + 1 < len(keys) else following):  # its last token in a document
                    share = 1 / size
                    for each in range(in_document):
                        place = of_document.touched[each]
                        in_slice = _add(of_slice, in_slice, place, of_document.weights[place] * share)
                        of_document.weights[place] = 0
                    sums.documents[number] += 1
                    size = in_document = 0
                at = lists.links[at]
            if _add_rows(of_slice, in_slice, rows, has_vector, sums.totals[number]):
                sums.has_vector[number] = True
        if is_whole:
            count = _end_word(word, len(rows), least, sums, seen, count, ended, means)
            seen = 0
    state[0], state[1], state[2] = size, in_document, seen
    return start, count
