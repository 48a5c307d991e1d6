"""What a failed download leaves in a file's place is refused by its name, and text that resembles it is read."""

import gzip

import pytest

from archives import tarred, unpacked
from reading import read
from tallyvec import InputError
from tallyvec.corpus.word_files import read_lines

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n".encode()
HTML = b"\n<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Who are you?</body></html>"
NGINX = b"<html>\r\n<head><title>403 Forbidden</title></head>\r\n<body>nginx</body></html>"
PLACEHOLDERS = {
    "pointer": (POINTER, "Git LFS pointer.*git lfs pull"),
    "login": (HTML, "web page.*error page"),
    "nginx": (NGINX, "error page.*403 Forbidden"),
    "s3": (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "error page.*AccessDenied"),
    "json": (b'{"error": {"code": 401, "message": "No token"}}', "error page.*No token"),
    "status": (b"404: Not Found", "error page.*404: Not Found"),
    "phrase": (b"Entry not found\n", "error page.*Entry not found"),
}


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.zst", "a.tar", "a.tgz", "a.ZIP", "a.parquet"])
@pytest.mark.parametrize("kind", PLACEHOLDERS)
def test_a_placeholder_is_called_what_it_is(kind, name):
    content, message = PLACEHOLDERS[kind]
    with pytest.raises(InputError, match=f"{name} is .*{message}"):
        unpacked(name, content)
    with pytest.raises(InputError, match=f"all.tar/{name} is .*{message}"):
        unpacked("all.tar", tarred([(name, content)]))


@pytest.mark.parametrize("kind", PLACEHOLDERS)
def test_a_placeholder_is_no_word_list(project, kind):
    content, message = PLACEHOLDERS[kind]
    with pytest.raises(InputError, match=f"stop.txt is .*{message}"):
        read_lines(str(project.write("stop.txt", content)), "vocab.stopwords")


@pytest.mark.parametrize("shard_size", ["auto", 20])
def test_a_pointer_stops_a_run_under_any_name(project, shard_size):
    project.write("corpus/big.txt", POINTER)
    with pytest.raises(InputError, match=r"big\.txt is a Git LFS pointer"):
        project.count({"corpus.shard_size": shard_size})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.gz", b"just text\n"),
        ("plain.tar", b"just text\n"),
        ("log.gz", b"404 Not Found\n200 OK\n"),
        ("about-lfs.txt", POINTER + b"is what a pointer looks like\n"),
        ("units.txt", b"(\xb5/L) of blood\n"),
        ("zip", b""),
    ],
)
def test_text_that_only_resembles_these_is_read(name, text):
    assert unpacked(name, text) == unpacked(name, gzip.compress(text)) == [(name, text)]


def test_a_page_under_a_name_for_text_or_pages_is_read_as_one():
    assert "nginx" in " ".join(read("page.txt", NGINX))
    assert read("page.html.gz", HTML) == read("page.html", HTML)


def test_a_compressed_file_may_hold_a_web_page_or_nothing():
    assert read("a.gz", gzip.compress(HTML)) == read("a.html", HTML)
    assert read("a.gz", gzip.compress(b"")) == []


def test_a_table_is_not_dropped_for_its_blank_top():
    assert read("a.csv", b"\n" * 99) == []
    with pytest.raises(InputError, match=r"a\.csv.*no field is named"):
        read("a.csv", b"\n" * 99 + b"text\na b\n")
