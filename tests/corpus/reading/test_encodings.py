"""An encoding is suggested but never guessed, and the choices made in reading a file are logged."""

import logging

import pytest

from reading import read
from tallyvec import InputError
from tallyvec.corpus import decoding
from tallyvec.corpus.formats.context import EXAMPLES, Skips

KOREAN = [
    "안녕하세요",
    "학교",
    "번호,제목,내용",
    "1,배송이 빨라서 좋아요",
    "영화 정말 재밌었어요 ㅋㅋ",
    "서울특별시 강남구 테헤란로 152",
    "삼성전자 Galaxy 신제품 출시",
    '{"text": "어제 친구를 만났다"}',
]


@pytest.mark.parametrize(
    ("encoding", "text", "suggested"),
    [
        ("cp949", "나는 차를 타고 집에 간다\n" * 3, "cp949"),
        ("shift_jis", "私 は 車 に 乗って 家 に 帰ります\n" * 3, "cp932"),
        ("latin-1", "un café déjà été\n", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_suggested_never_guessed(encoding, text, suggested):
    content = f"fine\n{text}".encode(encoding)
    with pytest.raises(InputError, match=rf"diary.txt, line 2: .*corpus.encoding: {suggested}"):
        read("diary.txt", content)
    assert read("diary.txt", content, encoding=encoding) == [" ".join(["fine", *text.split()])]


def test_utf8_is_not_garbled_by_a_named_encoding():
    with pytest.raises(InputError, match=r"a\.txt is UTF-8"):
        read("a.txt", "un café", encoding="latin-1")


@pytest.mark.parametrize("line", KOREAN)
def test_one_short_korean_line_gives_the_hint(line):
    assert "corpus.encoding: cp949" in str(decoding.EncodingRemedy(line.encode("cp949"), "auto"))


def test_the_common_encodings_are_listed_whatever_the_hint():
    assert "cp1251" in str(decoding.EncodingRemedy("Привет".encode("cp1251"), "auto"))


def test_only_the_skips_that_are_shown_cost_a_guess(monkeypatch):
    samples = []
    monkeypatch.setattr(decoding, "_likely_encoding", samples.append)
    read("a.jsonl", b'{"text": "a"}\n{"text": "b"}\n{"text": "\xff"}\n' * 50, skips=Skips())
    assert len(samples) == EXAMPLES


def test_a_files_format_encoding_and_delimiter_are_logged(caplog):
    caplog.set_level(logging.DEBUG, "tallyvec")
    read("a.csv", "id;text\n1;a b\n".encode("utf-16"))
    for choice in ("csv, by its name", "since it has a byte-order mark", "the delimiter ';'"):
        assert choice in caplog.text
