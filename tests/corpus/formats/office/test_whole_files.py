"""Office files in any packing and under any name, and those that are damaged, locked or too large."""

import gzip
import zipfile

import pytest

import oracle
from archives import tarred, zipped
from helpers import counted
from office_files import docx, opendocument, paragraph, run, workbook
from reading import read
from tallyvec import InputError
from tallyvec.corpus.formats import whole_files

FILES = {
    "docx": docx(paragraph(run("a b")), paragraph(run("c d")), method=zipfile.ZIP_STORED),
    "odt": opendocument("text", "<text:p>a b</text:p><text:p>c d</text:p>"),
    **{each: workbook(each, {"one": [["text"], ["a b"], ["c d"]]}) for each in ("xlsx", "xls", "ods")},
}
COMPOUND = FILES["xls"][:512]


@pytest.mark.parametrize("suffix", FILES)
def test_a_document_is_known_in_any_packing_and_by_any_name(suffix):
    name, content = f"a.{suffix}", FILES[suffix]
    packed = {
        f"{name}.gz": gzip.compress(content),
        f"{name}.zip": zipped([(name, content), (f"~${name}", b"\x03Ann\0\0"), (f".~lock.{name}#", b"Ann")]),
        "a.tar": tarred([(name, content)]),
    }
    for other, data in (dict.fromkeys([name, "download", "a.xls", "a.doc", "a.csv"], content) | packed).items():
        assert read(other, data) == ["a b", "c d"], other


@pytest.mark.parametrize("shard_size", ["auto", 300])
def test_a_run_counts_them_for_any_shards(project, shard_size):
    for suffix, content in FILES.items():
        project.write(f"corpus/a.{suffix}", content)
    project.write("corpus/~$a.docx", b"\x03Ann\0\0")
    project.write("corpus/all.zip", zipped([(f"b.{suffix}", content) for suffix, content in FILES.items()]))
    model = project.count({"corpus.shard_size": shard_size})
    assert counted(model) == oracle.counted([["a", "b"], ["c", "d"]] * 2 * len(FILES))


@pytest.mark.parametrize("suffix", FILES)
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(suffix, share):
    with pytest.raises(InputError, match=rf"a\.{suffix} is truncated"):
        read(f"a.{suffix}", FILES[suffix][: int(share * len(FILES[suffix]))])


REFUSED = {
    "changed.docx": (FILES["docx"].replace(b"c d", b"c e"), "damaged.*CRC"),
    "entity.docx": (docx(paragraph(run("&e;")), prologue='<!DOCTYPE d [<!ENTITY e "x">]>'), "DOCTYPE"),
    "archive.docx": (zipped([("a.txt", "a")]), "not a Word file"),
    "locked.docx": (COMPOUND + "EncryptedPackage\0".encode("utf-16-le"), "password"),
    "locked.xls": (FILES["xls"].replace(b"\xe1\0\2\0\xb0\4", b"\x2f\0\2\0\1\0"), "protected by a password"),
    "locked.odt": (opendocument("text", "", "<manifest:encryption-data/>"), "password"),
    "old.doc": (COMPOUND + "WordDocument\0".encode("utf-16-le"), "Word 97.*Save it as docx"),
    "export.xls": (b"id\ttext\n1\ta\n", "corpus.format: csv"),
    "login.xlsx": (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        read(name, content)


@pytest.mark.parametrize(
    ("limit", "size", "message"),
    [("MAX_BYTES", 100, "is over"), ("MAX_BYTES", 10**5, "unpacks to over"), ("_ALWAYS_UNPACKED", 10**5, ".*zip bomb")],
)
def test_too_much_is_refused_before_it_is_parsed(monkeypatch, limit, size, message):
    monkeypatch.setattr(whole_files, limit, size)
    with pytest.raises(InputError, match=rf"a\.docx\.gz {message}"):
        read("a.docx.gz", gzip.compress(docx("<" * 10**6)))
