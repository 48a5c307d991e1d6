"""What reading a corpus tells the user: hints at an encoding, and the log of its choices."""

import io
import logging

import pytest

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus import decoding
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.files.remote.errors import patiently
from tallyvec.corpus.formats.bad_records import EXAMPLES, Faults, Skips
from tallyvec.corpus.reading.parsing import Parser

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


def read(name, content, skips=None):
    parser = Parser(CorpusConfig(paths=name), "words", 1 << 30)
    return b"".join(parser.file(Stream(name, io.BytesIO(content)), Faults(name, skips)))


@pytest.mark.parametrize("line", KOREAN)
def test_one_short_korean_line_gives_the_hint(line):
    assert "corpus.encoding: cp949" in str(decoding.EncodingRemedy(line.encode("cp949"), "auto"))


def test_the_common_encodings_are_listed_whatever_the_hint():
    assert "cp1251" in str(decoding.EncodingRemedy("Привет".encode("cp1251"), "auto"))


def test_only_the_skips_that_are_shown_cost_a_guess(monkeypatch):
    samples = []
    monkeypatch.setattr(decoding, "_likely_encoding", samples.append)
    read("a.jsonl", b'{"text": "a"}\n{"text": "b"}\n{"text": "\xff"}\n' * 50, Skips())
    assert len(samples) == EXAMPLES


def test_a_files_format_encoding_and_delimiter_are_logged(caplog):
    caplog.set_level(logging.DEBUG, "tallyvec")
    read("a.csv", "id;text\n1;a b\n".encode("utf-16"))
    for choice in ("csv, by its name", "since it has a byte-order mark", "the delimiter ';'"):
        assert choice in caplog.text


def test_a_retry_is_logged_without_secrets(caplog):
    caplog.set_level(logging.INFO, "tallyvec")
    failures = [ConnectionResetError("reset for hunter22")]

    def fail_once():
        if failures:
            raise failures.pop()

    patiently(fail_once, "a.txt", {"secret": "hunter22"})
    assert "Trying again" in caplog.text
    assert "hunter22" not in caplog.text
