"""Passages of one text and reprints depend on each other, so they must not count as separate evidence."""

import io
import json
import random
import shutil
import tarfile

import numpy as np
import pytest

import tallyvec
from change_oracle import assert_figures, centred_units, in_stretches
from helpers import DATA
from tallyvec.model.change import units
from token_parts import parts_of

SETTINGS = {"svd.dims": 8, "count.window": 2, "ppmi.downsample": None}
VOCABULARY = [f"w{number}" for number in range(150)]


def speeches(seed, lengths, vocabulary=VOCABULARY):
    """Return a list of passages for each speech. Each speech has favourite words of its own."""
    draw = random.Random(seed)
    found = []
    for length in lengths:
        words = vocabulary + draw.sample(vocabulary, 5) * 15
        found.append([" ".join(draw.choices(words, k=12)) for _ in range(length)])
    return found


def run_on(project, sides):
    records = ({"side": name, "text": text} for name, texts in zip("ab", sides, strict=True) for text in texts)
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return project.run(SETTINGS | {"slices.by": "side"})


def false_alarms(model):
    return np.mean([row.p <= 0.05 for row in model.changes("a", "b", None)])


def width(rows):
    return np.mean([row.high - row.low for row in rows])


def test_passages_of_one_speech_are_not_taken_for_evidence(project):
    sides = [[text for speech in speeches(seed, [60] * 25) for text in speech] for seed in (0, 1)]
    in_order = run_on(project, sides)
    assert false_alarms(in_order) < 0.1
    widths = width(in_order.trend("w0", topn=0)), width(in_order.trend("w0", *VOCABULARY[1:9]))

    # Scattered over the corpus, the same passages look independent.
    scattered = run_on(project, [random.Random(0).sample(side, len(side)) for side in sides])
    assert false_alarms(scattered) > 0.2
    assert width(scattered.trend("w0", topn=0)) < widths[0] / 2
    assert width(scattered.trend("w0", *VOCABULARY[1:9])) < widths[1]


def test_reprints_are_no_new_evidence(project):
    draw = random.Random(0)
    sides = [[" ".join(draw.choices(VOCABULARY, k=12)) for _ in range(600)] for _ in "ab"]

    def widths(model):
        rates = [row for word in VOCABULARY[:20] for row in model.trend(word, topn=0)]
        return np.array([width(rates), width(model.trend("w0", *VOCABULARY[1:20]))])

    once = widths(run_on(project, sides))
    model = run_on(project, [side * 2 for side in sides])
    assert false_alarms(model) < 0.1
    assert widths(model) / once == pytest.approx([1.05, 1.05], abs=0.15)  # as new evidence they would give 0.71
    assert_figures(model.changes("a", "b", None), centred_units(model, [in_stretches(side * 2) for side in sides], 2))


@pytest.mark.parametrize("is_archive", [False, True])
def test_with_25_files_a_side_each_is_a_unit(project, is_archive):
    lengths = [40, *(1 + number % 7 for number in range(23)), 30]
    sides = [speeches(seed, lengths, VOCABULARY[:30]) for seed in (0, 1)]
    files = {
        f"{number:02}-{name}.txt": "\n".join(speech).encode()
        for name, side in zip("ab", sides, strict=True)
        for number, speech in enumerate(side)
    }
    if is_archive:
        with tarfile.open(project.write("corpus/all.tar", b""), "w") as archive:
            for name, content in sorted(files.items()):
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            project.write(f"corpus/{name}", content)
    with parts_of(311):  # so that files and documents run over parts
        slicing = {"slices.by": "path", "slices.pattern": r"-([ab])\.txt", "corpus.document": "line"}
        model = project.run(SETTINGS | slicing)
    by_file = [[(unit, text.split()) for unit, speech in enumerate(side) for text in speech] for side in sides]
    assert_figures(model.changes("a", "b", None), centred_units(model, by_file, 2))


def test_a_word_in_too_many_documents_is_tested_on_a_sample_that_keeps_reprints_together(project, monkeypatch):
    draw = random.Random(0)
    sides = [[" ".join(draw.choices(VOCABULARY[:60], k=12)) for _ in range(600)] * 2 for _ in "ab"]
    whole = {row.word: row for row in run_on(project, sides).changes("a", "b", None)}
    monkeypatch.setattr(units, "MOST_USAGES", 100)
    rows = project.open().changes("a", "b", None)
    assert [row.distance for row in rows] == pytest.approx([whole[row.word].distance for row in rows])
    assert np.mean([row.p for row in rows]) > np.mean([row.p for row in whole.values()])


def test_a_sliced_folder_that_records_no_files_answers(tmp_path):
    """An earlier release wrote it from `corpus.json`, with this module's settings."""
    shutil.unpack_archive(DATA / "sliced-format-2.zip", tmp_path)
    sides = json.loads((tmp_path / "corpus.json").read_text())
    model = tallyvec.open(tmp_path / "run")
    assert_figures(model.changes("a", "b", None), centred_units(model, list(map(in_stretches, sides)), 2))
    rates = model.trend("w0")
    assert [row.count for row in rates] == [" ".join(side).split().count("w0") for side in sides]
    assert all(row.low < row.rate < row.high for row in rates)
    assert all(row.low < row.similarity < row.high for row in model.trend("w0", "w1"))
