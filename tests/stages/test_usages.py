"""Usages, and words' vectors in slices, follow their definition."""

import contextlib
import itertools
import json
import pickle
import random
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from helpers import Project, dying_at, temporary_project
from run_folders import copy_of
from tallyvec.api import upkeep
from tallyvec.kernels import slice_means
from tallyvec.linalg import sorting
from tallyvec.model.stored import usages as stored_usages
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.stages import usages as usages_stage
from tallyvec.stages.contexts import reading as usage_reading
from tallyvec.stages.contexts import stage as contexts_stage
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays import tables
from token_parts import parts_of, stored_parts

pytestmark = pytest.mark.filterwarnings("ignore:.*(in no slice|hold no document)")

EDGES = [0, 2, 4, 6, 8]  # no document is in the third bin
BY_YEAR = {"slices.by": "year", "slices.edges": EDGES, "svd.dims": 6, "vocab.min_count": 3, "ppmi.downsample": 0.02}


@contextlib.contextmanager
def tiny_blocks(band_bytes, batch_ids=slice_means.BATCH_IDS):
    with (
        mock.patch.object(arrays, "CHUNK_BYTES", 1000),
        mock.patch.object(tables, "BLOCK_VALUES", 70),
        mock.patch.multiple(sorting, LARGEST_BAND=band_bytes, MOST_BUCKETS=4, MOST_PACKED=2**14),
        mock.patch.object(contexts_stage, "MOST_PARTS", 3),
        mock.patch.multiple(usages_stage, MOST_COLUMNS=4, MOST_NEIGHBOURS=4000),
        mock.patch.object(usage_reading, "BATCH_VALUES", 30),
        mock.patch.object(slice_means, "BATCH_IDS", batch_ids),
    ):
        yield


def some_words(draw, most):
    """`the` is a third of them, and some are too rare for the vocabulary."""
    kinds = ["the"] * 12 + [f"w{number}" for number in range(20)] + [f"r{draw.randrange(300)}" for _ in range(4)]
    return draw.choices(kinds, k=draw.randint(1, most))


def write_records(project, records=40):
    """Returns the documents in the order of their numbers, each with its slice."""
    draw = random.Random(0)
    found = []
    for name in "abc":
        rows = [(draw.choice([0, 1, 2, 3, 7, 9]), some_words(draw, 16)) for _ in range(records)]
        rows += [(0, ["hermit"]), (0, ["gone" + name]), (2, ["hermit", "w1"])]
        lines = (json.dumps({"year": year, "text": " ".join(words)}) + "\n" for year, words in rows)
        project.write(f"corpus/{name}.jsonl", "".join(lines))
        found += [(year // 2, words) for year, words in rows]
    return found


def usages_of(model):
    return stored_usages.StoredUsages(model._stored)


def members_of(model, place):
    return StoredSlice(model._stored, place).members


def by_definition(model, documents, window=(5, 5), rare_words="delete", downsample=0.02):
    """For each word: each document's number, slice, occurrences and usage."""
    index = {word: at for at, word in enumerate(model.words)}
    counts = np.asarray(model.word_counts)
    keep = np.sqrt((downsample or np.inf) * counts.sum() / counts).clip(max=1)
    rows = keep[:, None] * oracle.centred(np.asarray(model.vectors, np.float64))
    found = defaultdict(list)
    for number, (place, words) in enumerate(documents):
        ids = [index.get(word) for word in words if word in index or rare_words == "keep_slot"]
        sums = defaultdict(list)
        for here, word in enumerate(ids):
            total = np.zeros(rows.shape[1])
            for there in range(max(0, here - window[0]), min(len(ids), here + window[1] + 1)):
                if there != here and ids[there] is not None:
                    total += rows[ids[there]] / abs(there - here)
            sums[word].append(total)
        for word in sums.keys() - {None}:
            found[word].append((number, place, len(sums[word]), np.mean(sums[word], axis=0)))
    return found


def check(model, documents, min_count=3, **definition):
    usages = usages_of(model)
    expected = by_definition(model, documents, **definition)
    words, dims = model.vectors.shape
    for word in range(words):
        found = [row for piece in usages.scan([word]) for row in zip(*piece[1:], strict=True)]
        assert [row[:2] for row in found] == [(row[0], row[2]) for row in expected[word]]
        np.testing.assert_allclose([row[2] for row in found], [row[3] for row in expected[word]], atol=2e-5)
    for place in range(len(model._stored.slices.names)):
        own = [[row for row in expected[word] if row[1] == place] for word in range(words)]
        members = members_of(model, place)
        assert usages.document_counts(members).tolist() == list(map(len, own))
        lengths = [
            pair for block in StoredDocuments(model._stored).lengths(members) for pair in zip(*block, strict=True)
        ]
        assert lengths == [(number, len(text)) for number, (other, text) in enumerate(documents) if other == place]
        means = np.array([np.mean([row[3] for row in rows], axis=0) if rows else np.zeros(dims) for rows in own])
        has_vector = means.any(axis=1) & [sum(row[2] for row in rows) >= min_count for rows in own]
        centre = means[has_vector].mean(axis=0) if has_vector.any() else np.zeros(dims)
        np.testing.assert_allclose(usages.centre(place), centre, atol=2e-5)
        np.testing.assert_allclose(usages.vectors(place), (means - centre) * has_vector[:, None], atol=2e-5)


def bits(model):
    usages = usages_of(model)
    slices = range(len(model._stored.slices.names))
    pieces = [[np.asarray(part).tobytes() for part in piece] for piece in usages.scan(None)]
    return pieces, [np.asarray(usages.vectors(place)).tobytes() for place in slices]


@pytest.fixture(scope="module")
def sliced(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("usages"))
    project.documents = write_records(project)
    project.settings |= BY_YEAR
    project.model = project.run()
    return project


def test_usages_and_vectors_are_as_defined(sliced):
    check(sliced.model, sliced.documents)
    vectors = usages_of(sliced.model).vectors
    assert not vectors(0)[sliced.model.words.index("hermit")].any()  # frequent enough, but with no context
    assert vectors(1)[sliced.model.words.index("hermit")].any()
    assert not np.asarray(vectors(2)).any()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(vectors(1))), vectors(1))


def test_a_scan_gives_just_the_words_and_slices_asked_for_in_even_pieces(sliced):
    expected = by_definition(sliced.model, sliced.documents)
    sets = [members_of(sliced.model, place) for place in range(4)]
    with mock.patch.object(stored_usages, "PIECE_DOCUMENTS", 7), mock.patch.object(usage_reading, "BATCH_VALUES", 60):
        pieces = list(usages_of(sliced.model).scan([0, 2, 3, 9], [sets[0], sets[3], sets[0]]))
    wanted = {word: [row[0] for row in expected[word] if row[1] in (0, 3)] for word in (0, 2, 3, 9)}
    cut = [(word, own[at : at + 7]) for word, own in wanted.items() for at in range(0, len(own), 7)]
    assert [(piece.word, piece.documents.tolist()) for piece in pieces] == cut
    assert not list(usages_of(sliced.model).scan([0], [sets[2]]))
    assert not list(usages_of(sliced.model).scan([], [sets[0]]))


def test_any_parts_and_plan_give_the_same_bits_and_a_killed_run_goes_on(sliced, project):
    write_records(project)
    project.settings |= BY_YEAR | {"compute.workers": 1}
    with parts_of(37), tiny_blocks(9000):
        for stage in ("contexts", "usages"):
            with dying_at(lambda _, key, stage=stage: key.startswith(f"{stage}/") and "/keys-" in key):
                project.run()
        model = project.run()
    assert "contexts" not in project.computed
    assert 0 < project.computed["usages"] < project.tasks["usages"]
    assert len(project.stored("contexts/*/data.zarr/occurrences/*/keys/zarr.json")) > 8
    np.testing.assert_array_equal(model.vectors, sliced.model.vectors)
    assert bits(model) == bits(sliced.model)


@pytest.mark.parametrize("memory", [10**9, 0])
def test_any_set_with_a_slices_documents_has_its_bits(sliced, memory):
    usages = usages_of(sliced.model)
    members = StoredDocuments(sliced.model._stored).select(
        "early", [], lambda block: members_of(sliced.model, 0).contains(block.numbers)
    )
    with (
        mock.patch.object(stored_usages, "cache_budget", lambda _: memory),
        mock.patch.object(usages_stage, "LEAST_COLUMNS", 4),
    ):
        means = list(usages.means(members))
    vectors, centre = np.zeros(sliced.model.vectors.shape, np.float32), usages.centre_of(means)
    for rows, values in means:
        vectors[rows] = values - centre
    np.testing.assert_array_equal(vectors, usages.vectors(0))
    np.testing.assert_array_equal(usages.document_counts(members), usages.document_counts(members_of(sliced.model, 0)))


def test_a_run_without_fields_or_slices_stores_nothing_more_and_gives_the_same_usages(sliced, project):
    write_records(project)
    with parts_of(37):
        model = project.run({key: value for key, value in BY_YEAR.items() if not key.startswith("slices")})
    assert list(project.tasks)[-1] == "vectors"
    found, expected = (usages_of(each).scan([0, 3, 9]) for each in (model, sliced.model))
    np.testing.assert_equal(list(map(tuple, found)), list(map(tuple, expected)))


def test_the_model_answers_after_clean(sliced, tmp_path):
    project = copy_of(sliced, tmp_path)
    upkeep.clean(project.store)
    assert not project.stored("tokenize/**/*.blob")
    assert bits(project.open()) == bits(sliced.model)


def test_phrases_that_leave_parts_empty(project):
    lines = [f"new york city hall w{line} new york city hall w{line % 2}" for line in range(3)]
    for name in "ab":
        project.write(f"corpus/{name}.txt", "\n".join(lines))
    changes = {"slices.by": "path", "phrases": ["new york city hall"], "svd.dims": 3, "ppmi.downsample": None}
    with parts_of(2):
        model = project.run(changes)
    assert [] in stored_parts(project, "phrases")
    joined = [line.replace("new york city hall", "new_york_city_hall").split() for line in lines]
    check(model, [(place, words) for place in (0, 1) for words in joined], min_count=1, downsample=None)


@settings(max_examples=4)
@given(
    seed=st.integers(0, 1000),
    window=st.tuples(st.integers(0, 4), st.integers(0, 4)).filter(any),
    weighting=st.sampled_from(["flat", "harmonic", "linear"]),
    rare_words=st.sampled_from(["delete", "keep_slot"]),
    downsample=st.sampled_from([None, 0.01]),
    document=st.sampled_from(["line", "file"]),
    part=st.integers(15, 200),
)
def test_any_settings_follow_the_definition(seed, window, weighting, rare_words, downsample, document, part):
    draw = random.Random(seed)
    files = {f"{name}-{side}.txt": [some_words(draw, 30) for _ in range(4)] for name, side in ("ay", "bx", "cy", "dx")}
    with temporary_project() as project, parts_of(part), tiny_blocks(2500, batch_ids=40):
        for name, lines in files.items():
            project.write(f"corpus/{name}", "\n\n".join(map(" ".join, lines)))
        counting = {"count.window": window, "count.weighting": weighting, "count.rare_words": rare_words}
        slicing = {"slices.by": "path", "slices.pattern": r"-([xy])\.txt", "corpus.document": document}
        model = project.run(counting | slicing | {"svd.dims": 5, "vocab.min_count": 3, "ppmi.downsample": downsample})
        documents = [
            ("xy".index(name[2]), words)
            for name, lines in files.items()
            for words in (lines if document == "line" else [list(itertools.chain(*lines))])
        ]
        check(model, documents, window=window, rare_words=rare_words, downsample=downsample)
