"""Which files a config makes its corpus of, and with which settings, in a local folder and at a URL."""

import gzip
import itertools
import os
import re
import shutil

import fsspec
import pytest

from tallyvec import ConfigError, InputError
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.files.listing import left_out_line

PACKED = gzip.compress(b"some words")


class Place:
    """A folder named `d`. In what a test gives and gets, paths start there."""

    def __init__(self, project, url):
        self.project = project
        self.url = url
        self.root = url or "d"

    def write(self, names):
        contents = names if isinstance(names, dict) else dict.fromkeys(names.split(), b"a b")
        for name, content in contents.items():
            if self.url:
                fsspec.filesystem("memory").pipe(f"{self.url}/{name}", content)
            else:
                self.project.write(f"d/{name}", content)

    def corpus(self, *entries, exclude=()):
        paths = [
            f"{self.root}/{each}" if isinstance(each, str) else each | {"path": f"{self.root}/{each['path']}"}
            for each in entries or [""]
        ]
        patterns = [pattern.replace("ROOT", self.root) for pattern in exclude]
        return list_corpus(load_config(self.project.config({"corpus.paths": paths, "corpus.exclude": patterns})))

    def names(self, *entries, exclude=()):
        return {file.name.removeprefix(f"{self.root}/") for file in self.corpus(*entries, exclude=exclude).files}


@pytest.fixture(params=["local", "remote"])
def place(request, project):
    url = f"memory://{project.folder.name}/d" if request.param == "remote" else None
    yield Place(project, url)
    if url:
        fsspec.filesystem("memory").rm(f"/{project.folder.name}", recursive=True)


def test_the_most_specific_entry_wins_in_any_order(place):
    place.write("a.txt b.csv old/c.txt old/d.csv old/e.txt old/f.txt")
    entries = [
        {"path": "", "text_field": "folder"},
        {"path": "**/*.csv", "text_field": "pattern"},
        {"path": "old", "text_field": "deeper"},
        {"path": "old/e.txt", "text_field": "file"},
        "old/f.txt",
        "*.txt",
    ]
    for order in itertools.islice(itertools.permutations(entries), 0, None, 103):
        fields = [dict(file.overrides).get("text_field") for file in place.corpus(*order).files]
        assert fields == ["folder", "pattern", "deeper", "deeper", "file", None]


def test_a_tie_between_entries_is_refused(place):
    place.write("ab")
    with pytest.raises(ConfigError, match="ab different settings"):
        place.corpus({"path": "a*", "format": "csv"}, {"path": "*b", "format": "text"})
    assert place.names({"path": "a*", "format": "csv"}, {"path": "*b", "format": "csv"}) == {"ab"}


@pytest.mark.parametrize(("encoding", "odd_one"), [("auto", "b.txt"), ("cp1252", "a.txt")])
def test_the_advice_for_mixed_encodings_leads_to_the_counts(project, encoding, odd_one):
    project.write("corpus/a.txt", "café noir")
    project.write("corpus/b.txt", "café crème".encode("cp1252"))
    with pytest.raises(InputError, match=odd_one) as error:
        project.run({"corpus.encoding": encoding}, until="vocab")
    entry = re.search(r"add (\{.*\}) to corpus.paths", str(error.value))[1].replace("<this file>", f"corpus/{odd_one}")
    config = load_config(project.config(), [f"corpus.paths=[corpus, {entry}]"])
    changes = {"corpus.encoding": encoding, "corpus.paths": config.public()["corpus"]["paths"]}
    model = project.run(changes, until="vocab")
    assert (model.words, model.word_counts.tolist()) == (["café", "crème", "noir"], [2, 1, 1])


@pytest.mark.parametrize(
    ("data", "metadata"),
    [
        ("data/train-00000.parquet", "README.md LICENSE"),
        ("en/a.json.gz b.jsonl", "README.md en/README.md"),
        ("train/data-00000-of-00001.arrow", "dataset_dict.json train/state.json train/dataset_info.json"),
        ("x-train.arrow", "dataset_info.json cache-0a1b.arrow"),
        ("train.txt", "dataset_infos.json README.md loader.py"),
        ("y=1/part-00000", "_metadata _common_metadata y=1/_committed_12 y=1/_started_12 _temporary/0/part-00001"),
        ("README.md a.txt LICENSE tool.py state.json", ""),
        ("README.md a.txt set/b.parquet", "set/README.md"),
        ("README.md sub/README.md", ""),
        ("cache-1.arrow cache-2.arrow", ""),
    ],
)
def test_a_datasets_metadata_is_not_corpus(place, data, metadata):
    place.write(f"{data} {metadata}")
    assert place.names() == place.names("**/*") == set(data.split())
    assert [each.name for each in place.corpus().left_out] == [f"{place.root}/{n}" for n in sorted(metadata.split())]


@pytest.mark.parametrize(("key", "kept"), [("pretty_name", {"a.txt"}), ("title", {"a.txt", "README.md"})])
def test_a_dataset_of_texts_is_known_by_its_card(place, key, kept):
    place.write({"a.txt": b"a", "README.md": f"---\r\nlicense: mit\r\n{key}: Tales\r\n---\r\nWords".encode()})
    assert place.names() == kept


def test_what_is_named_outright_is_read(place):
    place.write("README.md a.parquet dataset_info.json b.log")
    corpus = place.corpus("", "README.md", "b.log", exclude=["*.log"])
    assert len(corpus.files) == 3
    assert left_out_line(corpus.left_out) == "Left out 1 file as a dataset's metadata (dataset_info.json)."
    assert place.names("**/dataset_info.json") == {"dataset_info.json"}


@pytest.mark.parametrize(
    ("patterns", "gone"),
    [
        ("*.log", "b.log old/c.log"),
        ("*.log !c.*", "b.log"),
        ("old", "old/c.log old/deep/a.txt x/old"),
        ("old/", "old/c.log old/deep/a.txt"),
        ("old/ !*.txt", "old/c.log"),
        ("/a.txt", "a.txt"),
        ("./old/deep", "old/deep/a.txt"),
        ("ROOT/old/*.log", "old/c.log"),
        ("**/deep/*", "old/deep/a.txt"),
        ("old\\deep", "old/deep/a.txt"),
    ],
)
def test_exclude(place, patterns, gone):
    names = "a.txt b.log old/c.log old/deep/a.txt x/old"
    place.write(names)
    for entry in ("", "**/*"):
        assert place.names(entry, exclude=patterns.split()) == set(names.split()) - set(gone.split())


def test_what_was_left_out_is_reported(place):
    place.write("a.parquet README.md .hidden 1.log 2.log 3.log 4.log")
    corpus = place.corpus(exclude=["*.log", "*.lgo"])
    assert left_out_line(corpus.left_out) == (
        "Left out 1 file as a dataset's metadata (README.md) and 4 files by corpus.exclude (1.log, 2.log, 3.log, ...)."
    )
    assert [each.name for each in corpus.left_out if each.is_routine] == [f"{place.root}/.hidden"]
    assert "matches *.lgo." in corpus.warnings[0]
    assert left_out_line(place.corpus("a.parquet").left_out) is None
    with pytest.raises(InputError, match=r"No file .* 6 files by corpus.exclude"):
        place.corpus(exclude=["*"])


def test_an_excluded_file_need_not_be_readable(project):
    project.write("corpus/a.txt", "a")
    (project.folder / "corpus/dead").symlink_to("nowhere")
    assert len(list_corpus(load_config(project.config({"corpus.exclude": "dead"}))).files) == 1


def test_a_url_into_an_archive_is_a_folder_like_any(project):
    for name in ("README.md", "a.jsonl", "b.jsonl"):
        project.write(f"corpus/{name}", "{}")
    archive = shutil.make_archive(project.folder / "all", "zip", project.folder, "corpus")
    entry = {"path": f"zip://corpus::{archive}", "text_field": "body"}
    [file] = list_corpus(load_config(project.config({"corpus.paths": [entry], "corpus.exclude": "b.*"}))).files
    assert (file.name, file.overrides) == (f"{archive}/corpus/a.jsonl", (("text_field", "body"),))


@pytest.mark.parametrize(
    ("parts", "command"),
    [
        ("x.zip.001 x.zip.002", "cat x.zip.[0-9][0-9][0-9] > x.zip"),
        ("x.7z.002", "7z x x.7z"),
        ("x.z01 x.zip", "zip -s 0 x.zip --out x-joined.zip"),
        ("x.tar.gz.aa x.tar.gz.ab", "cat x.tar.gz.[a-z][a-z] > x.tar.gz"),
        ("x.tgz.part-00 x.tgz.part-01", "cat x.tgz.part-[0-9][0-9] > x.tgz"),
        ("x.part02.rar", "unrar x x.part01.rar"),
        ({"my x.001": PACKED[:9], "my x.002": PACKED[9:]}, "cat 'my x'.[0-9][0-9][0-9] > 'my x'"),
    ],
)
def test_a_split_archive_is_refused_with_the_command_that_joins_it(place, parts, command):
    place.write(parts)
    with pytest.raises(InputError, match=f"split archive.*`{re.escape(command)}`"):
        place.corpus()


def test_files_that_are_only_named_like_parts(place):
    place.write("chapter.001 chapter.002 x.aa x.ab zone.z01 about.zip.md a.tar.gz b.tar.xz news.gz.2019")
    place.write({"log.gz.001": PACKED, "log.gz.002": PACKED})
    assert len(place.names()) == 11


def test_a_home_folder_with_brackets_is_no_pattern(project, monkeypatch):
    for name in ("me[1]/a.txt", "me[1]/b.txt", "me1/c.txt"):
        project.write(name, "a")
    monkeypatch.setenv("HOME", str(project.folder / "me[1]"))
    config = load_config(project.config({"corpus.paths": "~/*.txt", "corpus.exclude": "~/b.txt"}))
    assert [file.name for file in list_corpus(config).files] == [f"{project.folder}/me[1]/a.txt"]


def test_a_remote_folder_with_brackets_may_hold_its_own_output(project):
    project.write("w[1]/a.txt", "a")
    url = f"local://{project.folder}/w[1]"
    assert len(list_corpus(load_config(project.config({"corpus.paths": url, "output": url}))).files) == 1


def test_the_name_of_a_matrix_is_no_pattern(project):
    project.write("m1.npz", "a")
    project.write("words.txt", "a")
    del project.settings["corpus.paths"]
    with pytest.raises(InputError, match=r"there is no file m\[1\]\.npz"):
        project.run({"corpus.counts": "m[1].npz", "corpus.words": "words.txt"})


def test_a_pattern_gives_the_names_and_real_paths_of_its_folder(project):
    for name in ("a.txt", "real/b.txt", "real/deep/c.txt"):
        project.write(name, "a b")
    (project.folder / "link").symlink_to("real")
    (project.folder / "real/same.txt").symlink_to("b.txt")

    def listed(*paths):
        files = list_corpus(load_config(project.config({"corpus.paths": list(paths)}))).files
        return [(file.name, os.path.relpath(file.location, project.folder.resolve())) for file in files]

    expected = [("a.txt", "a.txt"), ("link/b.txt", "real/b.txt"), ("link/deep/c.txt", "real/deep/c.txt")]
    assert listed("*.txt", "link/**/*.txt") == listed("a.txt", "link") == expected
