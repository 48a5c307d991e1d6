"""An archive gives the same files, under the same names, as the folder that it unpacks to."""

import gzip
import struct
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from archives import tarred, unpacked, zipped
from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.config.file import load_config
from tallyvec.corpus.containers.archives import SMALL_TAR, tar_members
from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.containers.members import UnpackOptions
from tallyvec.corpus.files.archive_members import MemberChoice
from tallyvec.corpus.files.list_corpus import list_corpus

RECORD = b'{"text": "a b"}\n'
PADDING = (".padding", bytes(SMALL_TAR))  # so that a compressed tar is read in one pass
PACKERS = {
    "a.zip": zipped,
    "a.tar": tarred,
    "a.tar.gz": lambda files: gzip.compress(tarred(files)),
    "large.tar": lambda files: tarred([PADDING, *files]),
    "large.tar.gz": lambda files: gzip.compress(tarred([PADDING, *files]), 1),
}
TWICE = [("a.txt", b"old " * 50), ("b.txt", b"other " * 50), ("./a.txt", b"new " * 50)]
STALE = [("part-00000", b"old"), ("part-00001", b"new"), ("_committed_2", b'{"added": [], "removed": ["part-00000"]}')]


def names(content, **options):
    return sorted(name.removeprefix("a/") for name, _ in unpacked("a", content, UnpackOptions(**options)))


def counts(project, changes=None):
    model = project.run(changes, until="vocab")
    return dict(zip(model.words, model.word_counts.tolist(), strict=True))


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "large.tar.gz"])
def test_a_readme_is_corpus_only_among_texts(name):
    pack = PACKERS[name]
    assert names(pack([("./README.md", b"about"), ("d/a.jsonl", RECORD), ("LICENSE", b"free")])) == ["d/a.jsonl"]
    assert names(pack([("a.txt", b"a b"), ("README.md", b"---\npretty_name: Tales\n---\nabout")])) == ["a.txt"]
    texts = [("LICENSE", b"free"), ("README.md", b"about"), ("a.txt", b"a b")]
    assert sorted(unpacked("a", pack(texts))) == [(f"a/{member}", content) for member, content in texts]


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "large.tar.gz"])
def test_a_run_warns_of_metadata_and_of_a_pattern_that_matches_no_member(project, name):
    project.write(f"corpus/{name}", PACKERS[name]([("README.md", b"about"), ("a.jsonl", RECORD), ("b.log", b"no")]))
    with pytest.warns(TallyvecWarning) as caught:
        assert counts(project, {"corpus.exclude": ["*.log", "*.lgo"]}) == {"a": 1, "b": 1}
    messages = " ".join(str(each.message) for each in caught)
    assert "holds a dataset's metadata" in messages
    assert "matches *.lgo. " in messages


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "large.tar"])
def test_the_later_of_two_members_with_one_path_is_the_file(project, name):
    project.write(f"corpus/{name}", PACKERS[name](TWICE))
    assert counts(project, {"corpus.shard_size": 100}) == {"new": 50, "other": 50}


@pytest.mark.parametrize(("files", "cause"), [(TWICE, r"a\.txt stands .* twice"), (STALE, "part-00000 is not in")])
def test_one_pass_stops_where_it_has_read_a_member_too_many(files, cause):
    with pytest.raises(InputError, match=f"{cause}.*Unpack the archive"):
        names(PACKERS["large.tar.gz"](files))


def test_clearing_the_undocumented_list_of_a_tarfile_frees_its_headers():
    """TarFile keeps every header in `members`, at over 400 bytes each. Its `fileobj` and `offset` check the end."""
    content = tarred([("a.txt", b"a b")])
    directory = tarfile.TarInfo("folder")
    directory.type = tarfile.DIRTYPE
    file = joined([directory.tobuf()] * 1000 + [content])
    tracemalloc.start()
    try:
        assert [name for name, _ in tar_members(file, "t", MemberChoice(), "auto")] == ["t/a.txt"]
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
    with pytest.raises(InputError, match="a bad header at byte 1,024"):
        names(content * 2)


def zip_with_stored_name(stored, extra=b""):
    """Return a zip without the flag for UTF-8, which zipfile sets for any name that is not ASCII."""
    entry = zipfile.ZipInfo("?" * len(stored))
    entry.extra = extra
    return zipped([(entry, b"a b")]).replace(entry.filename.encode(), stored)


@pytest.mark.parametrize(
    ("folder", "stored_as", "setting"),
    [("봄", "utf-8", "auto"), ("été", "cp437", "auto"), ("봄", "cp949", "cp949"), ("表", "cp932", "cp932")],
)
@pytest.mark.parametrize("slash", ["/", "\\"])
def test_a_zips_names_are_those_that_its_maker_saw(folder, stored_as, setting, slash):
    """This assumes that the undocumented `ZipInfo.orig_filename` is the stored name, decoded as cp437."""
    content = zip_with_stored_name(f"d{slash}{folder}{slash}a.txt".encode(stored_as))
    assert names(content, encoding=setting) == [f"d/{folder}/a.txt"]


def test_a_zips_name_may_be_in_an_extra_field_or_reached_by_a_url(project):
    """This assumes that fsspec describes a zip's member by the fields of its ZipInfo."""
    stored, name = "d/봄/a.txt".encode("cp949"), "d/봄/a.txt".encode()
    content = zip_with_stored_name(stored, struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(stored)) + name)
    assert names(content) == ["d/봄/a.txt"]
    path = project.write("a.zip", content)
    [file] = list_corpus(load_config(project.config({"corpus.paths": f"zip://d::{path}"}))).files
    assert file.name == f"{path}/d/봄/a.txt"


def test_a_name_in_a_legacy_encoding_names_a_slice_only_if_that_is_the_corpus_encoding(project):
    project.write("corpus/a.zip", zip_with_stored_name("d/봄/a.txt".encode("cp949")))
    assert counts(project) == {"a": 1, "b": 1}
    project.settings |= {"slices.by": "path", "slices.pattern": "/d/([^/]+)/"}
    with pytest.raises(ConfigError, match="--metadata-encoding"):
        project.run(until="slicecounts")
    project.write("corpus/b.zip", zipped([("d/other/a.txt", b"b c")]))
    assert list(project.run({"corpus.encoding": "cp949"}, until="slicecounts").slices) == ["other", "봄"]


def test_a_tars_names_may_be_in_the_corpus_encoding():
    stored = "d/봄/a.txt".encode("cp949").decode("utf-8", "surrogateescape")
    assert names(tarred([(stored, b"a b")]), encoding="cp949") == ["d/봄/a.txt"]


def test_backslashes_separate_folders_for_what_is_left_out():
    content = zipped([("d\\", b""), ("d\\a.txt", b"a b"), ("d\\.git\\x", b"no"), ("d\\old\\b.txt", b"no")])
    assert names(content, choice=MemberChoice(["old/"])) == ["d/a.txt"]
