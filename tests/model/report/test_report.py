"""The report's figures are compared with the queries that give them one at a time."""

import base64
from unittest import mock

import numpy as np
import pytest

import tallyvec
from commands import invoke
from reports import MAP_WORDS, MIDDLE, NEW, OLD, TINY, data_of, write_report
from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.kernels.arrays import unit_rows
from tallyvec.model.stored.usages import StoredUsages

pytestmark = pytest.mark.slow


def written(model, folder, limits=None, **options):
    return write_report(model, folder / "page.html", limits or {}, **options)


def assert_nearest(model, word, found, topn):
    """Cosines that only rounding tells apart may come in either order."""
    try:
        cosines = dict(model.most_similar(word, topn=len(model.words)))
    except tallyvec.UnknownWordError:
        cosines = {}
    best = list(cosines.values())[:topn]
    assert [cosines[other] for other in dict.fromkeys(found)] == pytest.approx(best, abs=1e-6)
    return best


def assert_lists_agree(model, data):
    words, shown = data["lexicon"]["words"], data["map"]
    assert data["lexicon"]["counts"] == [model.word_counts[model.key_to_index[word]] for word in words]
    for word, neighbors, collocates in zip(shown["words"], shown["neighbors"], shown["collocates"], strict=True):
        cosines = assert_nearest(model, words[word], [words[other] for other, _ in neighbors], 8)
        assert [cosine for _, cosine in neighbors] == pytest.approx(cosines, abs=0.00501)
        expected = [(row.word, round(row.score, 2)) for row in model.collocates(words[word], topn=8)]
        assert [(words[other], score) for other, score in collocates] == expected


def test_counts_neighbours_and_collocates_are_the_models(reported):
    assert len(reported.data["map"]["words"]) == MAP_WORDS
    assert_lists_agree(reported.model, reported.data)


def test_words_beyond_the_listed_ones_are_still_named_rightly(reported, tmp_path):
    model = reported.model
    limits = {"MAP_WORDS": 20, "LISTED_WORDS": 30, "ROWS_AT_ONCE": 7}
    data = written(model, tmp_path, limits, words=["carriage"], slices=[OLD, NEW])
    assert data["lexicon"]["listed"] == 30 < len(data["lexicon"]["words"])
    assert_lists_agree(model, data)
    assert_slices_agree(model, data)


def test_landmarks_are_the_nearest_words_on_the_map(reported):
    shown = reported.data["map"]
    landmarks = np.frombuffer(base64.b64decode(shown["landmarks"]["base64"]), "<u2").reshape(-1, 5)
    units = unit_rows(reported.model.vectors[:])
    has_vector = units.any(axis=1)
    cosines = units[has_vector] @ units[shown["words"]].T
    assert np.take_along_axis(cosines, landmarks[has_vector], 1) == pytest.approx(-np.sort(-cosines)[:, :5], abs=1e-6)
    assert landmarks[~has_vector].tolist() == [[0xFFFF] * 5]  # hermit


def assert_slices_agree(model, data):
    words, slices = data["lexicon"]["words"], data["slices"]
    for key, rows in slices["keywords"].items():
        expected = model.keywords(*(model.slices[int(number)] for number in key.split(",")), topn=10)
        assert [(words[word], score) for word, score in rows] == [(row.word, round(row.score, 1)) for row in expected]
    expected = model.changes(OLD, NEW, topn=10)
    rows = slices["changes"]["0,2"]["rows"]
    assert [words[word] for word, *_ in rows] == [row.word for row in expected]
    assert np.array(rows)[:, 1:3] == pytest.approx(np.array([(row.excess, row.q) for row in expected]), abs=0.00051)
    for name, counts in zip(model.slices, slices["counts"]["by_slice"], strict=True):
        own = dict(zip(model.words, model.slice(name).word_counts, strict=True))
        assert counts == [own[words[word]] for word in slices["counts"]["words"]]
    for number, lists in slices["neighbors"]["by_slice"].items():
        side = model.slice(model.slices[int(number)])
        for word, near in zip(slices["neighbors"]["words"], lists, strict=True):
            assert_nearest(side, words[word], [words[other] for other in near], 6)


def test_slices_are_the_models(reported):
    slices = reported.data["slices"]
    assert (len(slices["keywords"]), len(slices["changes"])) == (12, 6)
    assert "has 1 document" in slices["changes"]["0,3"]["refusal"]
    assert slices["first_pair"] == [0, 2]  # the last slice is too small to test
    assert_slices_agree(reported.model, reported.data)


def test_the_page_does_not_open_on_a_year_with_hardly_any_text(project, tmp_path):
    lines = ["2003,a b\n"] * 6 + [f"{year},{'a b c d e ' * 10}\n" for year in (2004, 2005, 2006) for _ in range(30)]
    project.write("corpus/a.csv", "year,text\n" + "".join(lines))
    model = project.run({"slices.by": "year", "svd.dims": 3, "ppmi.downsample": None})
    assert written(model, tmp_path, {})["slices"]["first_pair"] == [1, 3]


def test_limits_on_slices_and_pairs(reported, tmp_path):
    limits = {"MOST_USAGES": 0, "FEWEST_PAIRS": 1, "MAP_WORDS": 10}
    changes = written(reported.model, tmp_path, limits)["slices"]["changes"]
    assert [pair for pair, found in changes.items() if "rows" in found] == ["0,2"]
    named = written(reported.model, tmp_path, limits, slices=[NEW, OLD, MIDDLE])["slices"]
    assert (named["compared"], set(named["changes"])) == ([0, 1, 2], {"0,1", "0,2", "1,2"})
    few = written(reported.model, tmp_path, limits | {"MOST_COMPARED": 2})["slices"]
    assert few["compared"] == [int(np.argmax(few["tokens"][:2])), 2]
    assert len(few["counts"]["by_slice"]) == 4


def test_pairs_share_one_pass_over_the_usages_if_their_sums_fit(reported, tmp_path):
    with mock.patch.object(StoredUsages, "scan", autospec=True, side_effect=StoredUsages.scan) as scan:
        cached = written(reported.model, tmp_path, {"MAP_WORDS": 10})
        assert scan.call_count == 1
        assert written(reported.model, tmp_path, {"MAP_WORDS": 10, "MOST_CACHED_BYTES": 0}) == cached
        assert scan.call_count > 3


def test_of_too_many_names_the_largest_are_compared(project):
    sizes = {"ada": 1, "bo": 2, "cy": 12, "di": 10}
    project.write("corpus/a.csv", "who,text\n" + "".join(f"{who},a b c d\n" * size for who, size in sizes.items()))
    settings = {"slices.by": "who", "svd.dims": 2, "ppmi.downsample": None}
    with pytest.raises(InputError, match="without --until"):
        project.run(settings, until="slicecounts").report(project.folder / "page.html", slices=["cy", "di"])
    slices = written(project.run(settings), project.folder, {"MOST_COMPARED": 2})["slices"]
    assert (slices["compared"], slices["are_ordered"]) == ([2, 3], False)


def test_wrong_slices_are_refused_before_any_file(reported, topics, tmp_path):
    with pytest.raises(ConfigError, match="2 to 24 slices"):
        reported.model.report(tmp_path / "page.html", slices=TINY)
    with pytest.raises(ConfigError, match="No slice is named 'x'"):
        reported.model.report(tmp_path / "page.html", slices=[OLD, "x"])
    with pytest.raises(InputError, match="has no slices"):
        topics.model.report(tmp_path / "page.html", slices=[OLD, NEW])
    assert not list(tmp_path.iterdir())


def test_the_command_shows_progress_and_outlives_clean(project, monkeypatch):
    project.write("corpus/a.jsonl", '{"text": "you say goodbye and i say hello"}\n{"other": 1}\n')
    with pytest.warns(TallyvecWarning) as caught:
        project.run({"corpus.on_bad_record": "skip"})
    monkeypatch.chdir(project.folder)
    invoke("clean", "out")
    done = invoke("report", "out")
    assert done.stdout == "report.html\n"
    assert done.stderr.splitlines()[0] == "finding neighbours"
    data = data_of(project.folder / "report.html")
    assert data["warnings"][0].startswith("Skipped 1 bad record(s). The first:\n  a.jsonl, line 2")
    assert len(data["warnings"]) == len(caught)
    assert data["config"]["output"] == "out"
