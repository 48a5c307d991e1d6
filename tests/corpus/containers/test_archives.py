"""An archive gives what the folder gives that it unpacks to, under the same names."""

import io
import struct
import tarfile
import warnings
import zipfile
import zlib

import pytest

from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.corpus.containers.tars import SMALL_TAR

RECORD = b'{"text": "a b"}\n'
PADDING = (".padding", bytes(SMALL_TAR))  # so that a compressed tar is read in one pass


def pack(project, name, files):
    path = project.write(f"corpus/{name}", b"")
    if name.endswith(".zip"):
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "w") as archive:
            for member, content in files:
                archive.writestr(member, content)
        return path
    with tarfile.open(path, "w:gz" if name.endswith(".gz") else "w", format=tarfile.GNU_FORMAT) as archive:
        for member, content in [PADDING, *files] if name.startswith("large") else files:
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def counts(project, changes=None):
    model = project.run(changes, until="vocab")
    return dict(zip(model.words, model.word_counts.tolist(), strict=True))


def slices(project, changes=None):
    project.run({"slices.by": "path", "slices.pattern": "/d/([^/]+)/"} | (changes or {}), until="slicecounts")
    return list(project.open().slices)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "large.tar.gz"])
def test_a_readme_is_corpus_only_among_texts(project, name):
    pack(project, name, [("./README.md", b"about"), ("data/a.jsonl", RECORD), ("LICENSE", b"free")])
    with pytest.warns(TallyvecWarning, match="holds a dataset's metadata"):
        assert counts(project) == {"a": 1, "b": 1}
    pack(project, name, [("README.md", b"about"), ("a.txt", b"a b"), ("LICENSE", b"free")])
    assert counts(project) == {"about": 1, "a": 1, "b": 1, "free": 1}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_dataset_of_texts_is_known_by_its_card(project, name):
    pack(project, name, [("a.txt", b"a b"), ("README.md", b"---\npretty_name: Tales\n---\nabout")])
    with pytest.warns(TallyvecWarning, match="holds a dataset's metadata"):
        assert counts(project) == {"a": 1, "b": 1}


TWICE = [("a.txt", b"old " * 50), ("b.txt", b"other " * 50), ("./a.txt", b"new " * 50)]


@pytest.mark.parametrize("shard_size", ["auto", 100])
@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "large.tar"])
def test_the_later_of_two_members_with_one_path_is_the_file(project, name, shard_size):
    pack(project, name, TWICE)
    assert counts(project, {"corpus.shard_size": shard_size}) == {"new": 50, "other": 50}


STALE = [("part-00000", b"old"), ("part-00001", b"new"), ("_committed_2", b'{"added": [], "removed": ["part-00000"]}')]


@pytest.mark.parametrize(("files", "cause"), [(TWICE, r"a\.txt stands .* twice"), (STALE, "part-00000 is not in")])
def test_one_pass_stops_where_it_has_read_a_member_too_many(project, files, cause):
    pack(project, "large.tar.gz", files)
    with pytest.raises(InputError, match=f"{cause}.*Unpack the archive"):
        counts(project)


def zip_with_stored_name(project, stored, extra=b""):
    """Without the flag for UTF-8, which zipfile sets for any name that is not ASCII."""
    entry = zipfile.ZipInfo("?" * len(stored))
    entry.extra = extra
    path = pack(project, "a.zip", [(entry, b"a b"), ("d/other/a.txt", b"b c")])
    path.write_bytes(path.read_bytes().replace(entry.filename.encode(), stored))
    return path


@pytest.mark.parametrize(
    ("folder", "stored_as", "setting"),
    [("봄", "utf-8", "auto"), ("été", "cp437", "auto"), ("봄", "cp949", "cp949"), ("表", "cp932", "cp932")],
)
@pytest.mark.parametrize("slash", ["/", "\\"])
def test_a_zips_names_are_those_that_its_maker_saw(project, folder, stored_as, setting, slash):
    zip_with_stored_name(project, f"d{slash}{folder}{slash}a.txt".encode(stored_as))
    assert slices(project, {"corpus.encoding": setting}) == ["other", folder]


def test_a_zips_name_may_be_in_an_extra_field_or_reached_by_a_url(project):
    stored, name = "d/봄/a.txt".encode("cp949"), "d/봄/a.txt".encode()
    field = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(stored)) + name
    path = zip_with_stored_name(project, stored, field)
    assert slices(project) == ["other", "봄"]
    assert slices(project, {"corpus.paths": f"zip://d::{path}"}) == ["other", "봄"]


def test_a_name_in_an_unknown_encoding_names_no_slice(project):
    zip_with_stored_name(project, "d/봄/a.txt".encode("cp949"))
    assert counts(project) == {"a": 1, "b": 2, "c": 1}
    with pytest.raises(ConfigError, match="--metadata-encoding"):
        slices(project)


def test_a_tars_names_may_be_in_the_corpus_encoding(project):
    stored = "d/봄/a.txt".encode("cp949").decode("utf-8", "surrogateescape")
    pack(project, "a.tar", [(stored, b"a b"), ("d/other/a.txt", b"b c")])
    assert slices(project, {"corpus.encoding": "cp949"}) == ["other", "봄"]


def test_backslashes_part_folders_for_what_is_left_out(project):
    pack(project, "a.zip", [("d\\", b""), ("d\\a.txt", b"a b"), ("d\\.git\\x", b"no"), ("d\\old\\b.txt", b"no")])
    assert counts(project, {"corpus.exclude": "old/"}) == {"a": 1, "b": 1}


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "large.tar.gz"])
def test_a_pattern_that_matches_no_member_is_warned_of(project, name):
    pack(project, name, [("a.txt", b"a b"), ("b.log", b"no")])
    with pytest.warns(TallyvecWarning, match=r"matches \*\.lgo\. Mend"):
        assert counts(project, {"corpus.exclude": ["*.log", "*.lgo"]}) == {"a": 1, "b": 1}
