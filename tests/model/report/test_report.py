"""The report's figures, against the queries that give them one at a time."""

import base64

import numpy as np
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

import tallyvec
from helpers import constants
from reports import MAP_WORDS, MIDDLE, NEW, OLD, TINY, data_of
from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.kernels.arrays import unit_rows
from tallyvec.kernels.tsne import gradient
from tallyvec.model.report.clusters import clusters_of
from tallyvec.model.report.layout import lay_out

pytestmark = pytest.mark.slow


def written(model, folder, limits=None, **options):
    with constants({f"model.report.{name}": value for name, value in (limits or {}).items()}):
        model.report(folder / "page.html", **options)
    return data_of(folder / "page.html")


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
    limits = {"word_map.MAP_WORDS": 20, "lexicon.LISTED_WORDS": 30, "word_map._ROWS_AT_ONCE": 7}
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
    assert np.array(rows)[:, 1:] == pytest.approx(np.array([(row.excess, row.q) for row in expected]), abs=0.00051)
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
    limits = {"slices.MOST_USAGES": 0, "slices.FEWEST_PAIRS": 1, "word_map.MAP_WORDS": 10}
    changes = written(reported.model, tmp_path, limits)["slices"]["changes"]
    assert [pair for pair, found in changes.items() if "rows" in found] == ["0,2"]
    named = written(reported.model, tmp_path, limits, slices=[NEW, OLD, MIDDLE])["slices"]
    assert (named["compared"], set(named["changes"])) == ([0, 1, 2], {"0,1", "0,2", "1,2"})
    few = written(reported.model, tmp_path, limits | {"slices.MOST_COMPARED": 2})["slices"]
    assert few["compared"] == [int(np.argmax(few["tokens"][:2])), 2]
    assert len(few["counts"]["by_slice"]) == 4


def test_of_too_many_names_the_largest_are_compared(project):
    sizes = {"ada": 1, "bo": 2, "cy": 12, "di": 10}
    project.write("corpus/a.csv", "who,text\n" + "".join(f"{who},a b c d\n" * size for who, size in sizes.items()))
    settings = {"slices.by": "who", "svd.dims": 2, "ppmi.downsample": None}
    with pytest.raises(InputError, match="without --until"):
        project.run(settings, until="slicecounts").report(project.folder / "page.html", slices=["cy", "di"])
    slices = written(project.run(settings), project.folder, {"slices.MOST_COMPARED": 2})["slices"]
    assert (slices["compared"], slices["are_ordered"]) == ([2, 3], False)


def test_wrong_slices_are_refused_before_any_file(reported, topics, tmp_path):
    with pytest.raises(ConfigError, match="2 to 24 slices"):
        reported.model.report(tmp_path / "page.html", slices=TINY)
    with pytest.raises(ConfigError, match="No slice is named 'x'"):
        reported.model.report(tmp_path / "page.html", slices=[OLD, "x"])
    with pytest.raises(InputError, match="has no slices"):
        topics.model.report(tmp_path / "page.html", slices=[OLD, NEW])
    assert not list(tmp_path.iterdir())


def test_the_command_shows_progress_and_outlives_clean(project):
    project.write("corpus/a.jsonl", '{"text": "you say goodbye and i say hello"}\n{"other": 1}\n')
    with pytest.warns(TallyvecWarning) as caught:
        project.run({"corpus.on_bad_record": "skip"})
    project.cli("clean", "out")
    done = project.cli("report", "out")
    assert done.stdout == "report.html\n"
    assert done.stderr.splitlines()[0] == "finding neighbours"
    data = data_of(project.folder / "report.html")
    assert data["warnings"][0].startswith("Skipped 1 bad record(s). The first:\n  a.jsonl, line 2")
    assert len(data["warnings"]) == len(caught)
    assert data["location"] == "out"


def test_the_gradient_is_that_of_the_divergence():
    draw = np.random.default_rng(0)
    points = draw.normal(size=(2, 12))
    near = (np.arange(12)[:, None] + [1, 3, 4]) % 12
    affinities = draw.random(near.shape)
    affinities /= 2 * affinities.sum()
    joint = np.zeros((12, 12))
    np.put_along_axis(joint, near, affinities, 1)
    joint += joint.T

    def cross_entropy(at):
        closeness = 1 / (1 + ((at[:, :, None] - at[:, None]) ** 2).sum(axis=0))
        return -(joint * np.log(closeness / (closeness.sum() - 12))).sum()

    steps = 1e-6 * np.eye(24).reshape(24, 2, 12)
    expected = [(cross_entropy(points + step) - cross_entropy(points - step)) / 2e-6 for step in steps]
    found = gradient(points.astype(np.float32), near, affinities.astype(np.float32))
    assert 4 * found.ravel() == pytest.approx(expected, abs=1e-6)


def blobs(groups, each, noise):
    draw = np.random.default_rng(0)
    rows = np.repeat(draw.normal(size=(groups, 60)), each, axis=0) + noise * draw.normal(size=(groups * each, 60))
    return unit_rows(rows + 1).astype(np.float32)


def test_the_layout_keeps_neighbours_together_where_a_projection_does_not():
    units = blobs(150, 6, 0.8)
    method, points = lay_out(units)
    with constants({"model.report.layout._TSNE_FROM": np.inf}):
        _, projected = lay_out(units)
    assert method == "t-SNE"
    assert trustworthiness(units, points) > 0.98 > 0.9 > trustworthiness(units, projected)
    assert np.abs(points).max(axis=0) == pytest.approx(1)


def test_clusters_are_the_planted_groups():
    labels = np.zeros(7 * 20)
    for label, members in enumerate(clusters_of(blobs(7, 20, 0.5))):
        labels[members] = label
    assert adjusted_rand_score(np.repeat(range(7), 20), labels) == 1


@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (1, 60), (2, 1), (2, 40), (50, 1)])
def test_few_or_equal_words_have_a_place_and_a_cluster(distinct, copies):
    units = blobs(distinct, copies, 0)
    assert (np.abs(lay_out(units)[1]) <= 1 + 1e-6).all()
    assert sorted(np.concatenate(clusters_of(units))) == list(range(len(units)))
