"""Corpora at URLs: which files are chosen, when they count as changed, and how hosts and secrets are kept."""

import glob
import gzip
import logging
import os
import shutil
from typing import ClassVar

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_storage_options

import tallyvec
from archives import tarred, zipped
from helpers import counted, topic_corpus
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import changed_files, list_corpus
from tallyvec.corpus.files.open_file import open_file
from tallyvec.stages.tokenize import needs

SECRET = "dummy-secret-77c1"
TREE = [
    *("a.txt", "b.md", ".c.txt", "Thumbs.db", "~$a.txt", "sub/d.txt", "sub/deep/e.txt", "sub/.git/f.txt"),
    *(".ipynb_checkpoints/a-checkpoint.txt", ".kept/g.txt", ".kept/.inner/h.txt", "__MACOSX/i.txt", "j[1].txt"),
    *("sub/run/tallyvec-run.json", "sub/run/vocab/k.bin"),
]


def listed(project, paths, **settings):
    return list_corpus(load_config(project.config({"corpus.paths": paths, **settings}))).files


@pytest.fixture
def memory(tmp_path):
    fs = fsspec.filesystem("memory")
    fs.mkdir(f"/{tmp_path.name}")
    yield f"memory://{tmp_path.name}"
    fs.rm(f"/{tmp_path.name}", recursive=True)


def put(url, content):
    with fsspec.open(url, "wb") as file:
        file.write(content)


@pytest.fixture
def host(project):
    """A filesystem whose host is no part of its paths, as with SFTP and FTP. Each host is a local folder."""

    class Hosted(fsspec.AbstractFileSystem):
        protocol = "hosted"
        cachable = False
        logins: ClassVar[set] = set()
        stamp = staticmethod(lambda content: {})

        def __init__(self, host, port=None, username=None, password=None, **options):
            super().__init__()
            self.logins.add((host, port, username, password))
            self.folder = str(project.folder / host)

        @classmethod
        def _strip_protocol(cls, path):
            return infer_storage_options(path)["path"].rstrip("/")

        @staticmethod
        def _get_kwargs_from_urls(url):
            return {key: value for key, value in infer_storage_options(url).items() if key not in ("path", "protocol")}

        def ls(self, path, detail=True, **options):
            return list(map(self._describe, LocalFileSystem().ls(self.folder + path, detail=True)))

        def _describe(self, local):
            info = {"name": local["name"].removeprefix(self.folder), "size": local["size"], "type": local["type"]}
            return info | (self.stamp(LocalFileSystem().cat(local["name"])) if info["type"] == "file" else {})

        def _open(self, path, mode="rb", **options):
            return open(self.folder + path, mode)

    fsspec.register_implementation("hosted", Hosted, clobber=True)
    return Hosted


@pytest.mark.parametrize(
    "pattern",
    ["", "**", "**/*.txt", "*", "*/", "*/*.txt", "**/.*", ".kept/**/*.txt", ".*/**/*.txt", "**/.git/*", "j[1].txt"],
)
def test_a_pattern_chooses_the_same_files_everywhere(project, memory, pattern):
    for name in TREE:
        project.write(f"corpus/{name}", "a b")
        put(f"{memory}/corpus/{name}", b"a b")
    archive = shutil.make_archive(project.folder / "all", "zip", project.folder, "corpus")
    local = [file.name for file in listed(project, f"corpus/{pattern}")]
    assert [file.name for file in listed(project, f"{memory}/corpus/{pattern}")] == [f"{memory}/{n}" for n in local]
    members = listed(project, f"zip://corpus/{pattern}::{archive}")
    assert [file.name for file in members] == [f"{archive}/{name}" for name in local]


def test_windows_globs_leave_out_clutter(project, monkeypatch):
    for name in ("corpus/a.txt", "corpus/__MACOSX/b.txt"):
        project.write(name, "a b")
    real = glob.glob
    monkeypatch.setattr(glob, "glob", lambda *a, **k: [match.replace("/", "\\") for match in real(*a, **k)])
    monkeypatch.setattr(os, "sep", "\\")
    assert [file.name for file in listed(project, "corpus/**/*.txt")] == ["corpus/a.txt"]


@pytest.mark.parametrize(
    ("pack", "url"),
    [
        (zipped, "zip://a.jsonl::{folder}/site/archive"),
        (tarred, "tar://*.jsonl::{folder}/site/archive"),
        (zipped, "zip://*::simplecache::hosted://site/archive"),
    ],
)
def test_a_changed_member_of_the_same_size_and_time_is_read_again(project, host, pack, url):
    project.settings["corpus.paths"] = url.format(folder=project.folder)
    for word in ("old", "new"):
        project.write("site/archive", pack([("a.jsonl", b'{"text": "%b words"}' % word.encode())]))
        assert project.run(until="vocab").words == [word, "words"]
    project.run(until="vocab")
    assert not project.computed


@pytest.mark.parametrize("name", ["all.tar.gz", "all.tgz"])
def test_a_url_chooses_members_of_a_compressed_tar(project, name):
    archive = project.write(name, gzip.compress(tarred([("a.txt", b"chosen"), ("b.md", b"other")])))
    assert project.run({"corpus.paths": f"tar://*.txt::{archive}"}, until="vocab").words == ["chosen"]


@pytest.mark.parametrize("cache", ["simplecache::", "filecache::"])
def test_a_changed_file_without_a_stamp_is_read_again(project, host, cache, caplog):
    caplog.set_level(logging.INFO, "tallyvec.corpus")
    project.settings["corpus.paths"] = f"{cache}hosted://site/*.txt"
    for word in ("old", "new"):
        project.write("site/a.txt", f"{word} words")
        assert project.run(until="vocab").words == [word, "words"]
    project.run(until="vocab")
    assert not project.computed
    assert "Hashing 1 of 1 files" in caplog.text


@pytest.mark.parametrize(
    ("key", "stamp", "is_trusted"),
    [
        ("blob_id", "9c1f", True),
        ("etag", "0x8D", True),
        ("modify", "20240105101112", True),
        ("modify", "Jan 5 2024", False),
        ("created", "2024-01-05", False),
    ],
)
def test_only_a_stamp_that_moves_with_the_content_is_trusted(project, host, key, stamp, is_trusted):
    project.write("site/a.txt", "a b")
    host.stamp = staticmethod(lambda content: {key: stamp})
    [file] = listed(project, "hosted://site/a.txt")
    assert (file.version == stamp) == is_trusted


def test_a_file_without_a_stamp_that_changes_before_it_is_read_is_refused(project, host):
    project.write("site/a.txt", "old words")
    [file] = listed(project, "hosted://site/a.txt")
    project.write("site/a.txt", "new words")
    with pytest.raises(tallyvec.InputError, match=r"a\.txt changed"), open_file(file, {}) as raw:
        raw.read()


def test_later_changes_are_found_by_stamp(project, host):
    host.stamp = staticmethod(lambda content: {"blob_id": content.hex()})
    for name in "abc":
        project.write(f"site/{name}.txt", "old")
    config = load_config(project.config({"corpus.paths": "hosted://site/"}))
    files = list_corpus(config).files
    project.write("site/b.txt", "new")
    project.write("site/d.txt", "new")
    assert changed_files(config, files) == ["hosted://site/b.txt", "hosted://site/d.txt"]


def test_host_port_and_user_reach_the_filesystem_and_the_password_no_further(project, host):
    project.write("one/texts/a.txt", "first host")
    project.write("two/texts/a.txt", "second host")
    model = project.count({"corpus.paths": [f"hosted://me:{SECRET}@{name}:2222/texts" for name in ("one", "two")]})
    assert model.words == ["host", "first", "second"]
    assert host.logins == {("one", 2222, "me", SECRET), ("two", 2222, "me", SECRET)}
    assert SECRET not in str([path.read_bytes() for path in project.stored()])


def test_an_azure_url_keeps_its_container_and_account(project, host):
    class Azure(host):
        @classmethod
        def _strip_protocol(cls, path):
            parts = infer_storage_options(path)
            return "/" + (parts.get("username", "") + parts["path"]).strip("/")

    project.write("account.example/box/texts/a.txt", "a b")
    fsspec.register_implementation("abfs", Azure, clobber=True)
    [file] = listed(project, "abfs://box@account.example/texts/*.txt")
    assert file.name == "abfs://box@account.example/texts/a.txt"


def test_memory_serves_as_corpus_and_output_on_threads(project, memory, monkeypatch):
    text = topic_corpus(lines=60)
    project.write("corpus/a.txt", text)
    put(f"{memory}/a.txt", text.encode())
    project.settings["corpus.shard_size"] = "1KB"
    monkeypatch.setattr(needs, "_FILES", 0)  # so that `auto` would take processes
    model = project.count({"corpus.paths": memory, "output": f"{memory}/out"})
    assert counted(model) == counted(project.count({"compute.scheduler": "threads"}))


@pytest.mark.parametrize("key", ["corpus.paths", "output"])
def test_memory_is_refused_on_processes(project, memory, key):
    project.write("corpus/a.txt", "a b")
    put(f"{memory}/a.txt", b"a b")
    with pytest.raises(tallyvec.ConfigError, match="other processes cannot see memory://"):
        project.count({key: memory, "compute.scheduler": "processes"})
