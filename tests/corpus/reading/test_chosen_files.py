"""A run reads each file of the corpus once, and nothing that is no part of it."""

import zipfile

import pytest

from helpers import counted
from tallyvec import InputError, TallyvecWarning


def test_each_file_counts_once_and_clutter_not_at_all(project):
    for name in ("a.txt", "deep/b.txt", ".DS_Store", "Thumbs.db", "~$lock.txt", ".git/config", "\udcff.txt"):
        project.write(f"corpus/{name}", "word")
    (project.folder / "corpus/link.txt").symlink_to("a.txt")
    (project.folder / "corpus/deep/loop").symlink_to("..")
    paths = ["corpus", "corpus/*.txt", "./corpus/deep/b.txt", (project.folder / "corpus/a.txt").as_uri()]
    assert project.count({"corpus.paths": paths}).word_counts.tolist() == [3]


@pytest.mark.parametrize(("paths", "output"), [(".", "out"), ("**/*", "out"), (".", ".")])
def test_the_output_and_the_config_are_not_corpus(project, paths, output):
    project.write("a.txt", "a b")
    project.write("stop.txt", "c")
    for _ in range(2):
        assert project.count({"corpus.paths": paths, "output": output, "vocab.stopwords": "stop.txt"}).words == [
            "a",
            "b",
        ]
    assert not project.computed


def test_many_small_files_are_packed(project):
    for number in range(600):
        project.write(f"corpus/{number % 7}/{number}.txt", "a b")
    assert counted(project.count({"corpus.document": "file"}))[2] == {("a", "b"): 600, ("b", "a"): 600}
    assert project.tasks["tokenize"] == 1


def test_nothing_to_count_is_an_error(project):
    project.write("corpus/a.txt", "a b a")
    with pytest.raises(InputError, match=r"\*\.text matches no file"):
        project.count({"corpus.paths": ["corpus", "*.text"]})
    with pytest.raises(InputError, match="min_count: 3; the highest count is 2"):
        project.count({"vocab.min_count": 3})


def test_stop_words_are_normalised_as_the_corpus_is(project):
    project.write("corpus/a.txt", "The café don't stay <unk>\xa0km")
    project.write("stop.txt", "THE\r\ncafe\u0301 \r\n\r\ndon\u2019t".encode("utf-16"))
    assert project.count({"vocab.stopwords": "stop.txt"}).words == ["km", "stay", "unk"]
    assert project.count({"tokenize.tokenizer": "whitespace"}).words == ["<unk>", "café", "don't", "km", "stay", "the"]


def test_a_chained_url_reaches_into_an_archive(project):
    with zipfile.ZipFile(archive := project.write("a.zip", b""), "w") as packed:
        packed.writestr("a.txt", "a b")
        packed.writestr("b.md", "c")
    assert project.count({"corpus.paths": f"zip://*.txt::{archive}"}).words == ["a", "b"]


def test_an_archive_leaves_out_what_a_folder_would(project):
    with zipfile.ZipFile(project.write("corpus/a.zip", b""), "w") as archive:
        archive.writestr("ds/guide.pdf", "%PDF-1.4")
        archive.writestr("ds/README.md", "about it")
        archive.writestr("ds/dataset_info.json", "{}")
        archive.writestr("ds/part-00000.jsonl", '{"text": "a b"}')
        archive.writestr("ds/test.jsonl", '{"text": "c d"}')
    with pytest.raises(InputError, match=r"guide\.pdf is truncated.*corpus\.exclude"):
        project.count()
    for exclude, words in ((["*.pdf"], "abcd"), (["*.pdf", "test*"], "ab")):
        with pytest.warns(TallyvecWarning, match=r"a\.zip holds a dataset's metadata"):
            assert set(project.count({"corpus.exclude": exclude}).words) == set(words)
