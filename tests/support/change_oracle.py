"""This computes change of use by brute force. A side is a list of documents, each a pair of its unit and tokens."""

import itertools
from collections import defaultdict

import numpy as np

import oracle


def in_stretches(texts):
    """Return a side in the default units, as they are where there are few files."""
    return [(25 * place // len(texts), text.split()) for place, text in enumerate(texts)]


def usages_by_unit(model, side, window):
    """Return each word's and unit's list of usages. The run must have no downsampling and no rare word."""
    context = dict(zip(model.words, oracle.centred(np.asarray(model.vectors, np.float64)), strict=True))
    found, first_unit = defaultdict(lambda: defaultdict(list)), {}
    for unit, tokens in side:
        for word in set(tokens):
            places = [place for place, token in enumerate(tokens) if token == word]
            near = [(abs(i - j), token) for i in places for j, token in enumerate(tokens) if 0 < abs(i - j) <= window]
            usage = sum(context[token] / distance for distance, token in near) / len(places)
            found[word][first_unit.setdefault((word, *usage.round(9)), unit)].append(usage)
    return {word: {unit: np.array(usages) for unit, usages in units.items()} for word, units in found.items()}


def centred_units(model, sides, window, min_documents=10):
    """Return, for each tested word and each side, a list of units. A unit is an array of centred usages."""
    found = [usages_by_unit(model, side, window) for side in sides]
    words = [
        word
        for word in model.words
        if all(len(side.get(word, ())) > 1 and sum(map(len, side[word].values())) >= min_documents for side in found)
    ]
    centres = [np.mean([mean(side[word].values()) for word in words], axis=0) for side in found]
    return {
        word: [[unit - centre for unit in side[word].values()] for side, centre in zip(found, centres, strict=True)]
        for word in words
    }


def mean(units):
    return np.concatenate(list(units)).mean(axis=0)


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def variance_of_mean(units):
    centre = mean(units)
    scatter = sum(np.sum((unit - centre).sum(axis=0) ** 2) for unit in units)
    return scatter / sum(map(len, units)) ** 2 * len(units) / (len(units) - 1)


def f_ratio(first, second):
    return np.sum((mean(first) - mean(second)) ** 2) / (variance_of_mean(first) + variance_of_mean(second))


def excess_and_distance(first, second):
    distance = 1 - cosine(mean(first), mean(second))
    return distance * np.sqrt(max(0, 1 - 1 / f_ratio(first, second))), distance


def exact_p(first, second):
    """Return p over every split of the units."""
    units, real = first + second, f_ratio(first, second)
    ratios = [
        f_ratio([units[at] for at in chosen], [unit for at, unit in enumerate(units) if at not in chosen])
        for chosen in itertools.combinations(range(len(units)), len(first))
    ]
    return np.mean(np.array(ratios) >= real * (1 - 1e-9))


def assert_figures(rows, expected):
    assert {row.word for row in rows} == expected.keys()
    for row in rows:
        sides = expected[row.word]
        assert [row.documents_a, row.documents_b] == [sum(map(len, units)) for units in sides]
        np.testing.assert_allclose([row.excess, row.distance], excess_and_distance(*sides), atol=2e-5)
