"""The corpora of the benchmarks, generated or derived from the one that is given."""

import json
import re
import string
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

# Word frequencies fall as 1/rank up to a knee and faster beyond it, as in English (Gerlach and Altmann 2013).
_KNEE, _TAIL = 8_000, 1.77
_COMMON_WORDS = 100  # that belong to no topic
_TOPICAL_SHARE = 0.7  # of the other tokens, those that keep to their line's topic
_GROWING_TOPICS = 250
_LINE_TOKENS = 25
_LETTERS = 4  # so that a token takes about 5.6 bytes, as in English
_BATCH_LINES = 400_000
_ARTICLE = re.compile(r"<doc id=[^\n]*\n(.*?)</doc>", re.DOTALL)


def planted_topics(path: Path, topics: int, words: int) -> Path:
    """`words` in each topic, such as `t12w345`. Each occurs 8 times, in lines of 10 words of its own topic."""
    draw = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(8):
            for topic in range(topics):
                lines = draw.permutation(words).reshape(-1, 10).tolist()
                file.writelines(" ".join(f"t{topic}w{word}" for word in line) + "\n" for line in lines)
    return path


def growing(path: Path, tokens: int) -> Path:
    """Random text with no last word: the longer it is, the more words and pairs it has."""
    draw = np.random.default_rng(0)
    lines = tokens // _LINE_TOKENS
    with path.open("wb") as file:
        for first in range(0, lines, _BATCH_LINES):
            shape = min(_BATCH_LINES, lines - first), _LINE_TOKENS
            ranks = _ranks(draw.random(shape))
            topics = draw.integers(_GROWING_TOPICS, size=(len(ranks), 1))
            is_topical = (ranks > _COMMON_WORDS + _GROWING_TOPICS) & (draw.random(shape) < _TOPICAL_SHARE)
            file.write(_spelled(np.where(is_topical, ranks - ranks % _GROWING_TOPICS + topics, ranks)))
    return path


def _ranks(uniform: np.ndarray) -> np.ndarray:
    head, tail = np.log(_KNEE), 1 / (_TAIL - 1)
    mass = uniform * (head + tail)
    beyond = _KNEE * ((head + tail - mass) / tail) ** -tail
    return np.where(mass < head, np.exp(mass), np.minimum(beyond, 2.0**50)).astype(np.int64)


@numba.njit
def _spelled(ranks: np.ndarray) -> np.ndarray:
    """A rank's digits, as letters."""
    text = np.empty(ranks.size * 27, np.uint8)
    size = 0
    for line in ranks:
        for rank in line:
            left = rank
            while left:
                text[size] = ord("a") + left % _LETTERS
                left //= _LETTERS
                size += 1
            text[size] = ord(" ")
            size += 1
        text[size - 1] = ord("\n")
    return text[:size]


def repeated(corpus: Path, path: Path, times: int, one_line: bool = False) -> Path:
    text = corpus.read_bytes()
    with path.open("wb") as file:
        file.writelines([text.replace(b"\n", b" ") if one_line else text] * times)
    return path


def with_rare_tokens(corpus: Path, path: Path, count: int) -> Path:
    with repeated(corpus, path, 1).open("a") as file:
        file.writelines(" ".join(f"rare{n}" for n in range(start, start + 20)) + "\n" for start in range(0, count, 20))
    return path


def respelled(corpus: Path, path: Path, script: str) -> Path:
    """The same tokens in other letters: Hangul syllables, or accented vowels of which some are capitals."""
    hangul = {ord(letter): 0xAC00 + 401 * n for n, letter in enumerate(string.ascii_lowercase)}
    letters = hangul if script == "Hangul" else str.maketrans("aeou", "àéôÜ")
    path.write_text(corpus.read_text("utf-8").translate(letters), "utf-8")
    return path


def as_jsonl(corpus: Path, path: Path) -> Path:
    with corpus.open(encoding="utf-8") as lines, path.open("w") as file:
        file.writelines(json.dumps({"id": n, "text": line.rstrip()}) + "\n" for n, line in enumerate(lines))
    return path


def as_parquet(corpus: Path, path: Path) -> Path:
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.table({"text": corpus.read_text("utf-8").splitlines()}), path, row_group_size=50_000)
    return path


def head(corpus: Path, path: Path, size: int) -> Path:
    """The lines that make up about the first `size` bytes."""
    with corpus.open("rb") as file:
        path.write_bytes(b"".join(file.readlines(size)))
    return path


def as_files(corpus: Path, folder: Path, count: int) -> Path:
    """The same lines in `count` files, a thousand to a folder."""
    for number, lines in enumerate(_split_lines(corpus, count)):
        path = folder / f"{number // 1000:03}" / f"{number:06}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return folder


def in_groups(corpus: Path, path: Path, count: int) -> Path:
    """JSON Lines, whose field `group` divides them into `count` stretches."""
    with path.open("w") as file:
        for number, lines in enumerate(_split_lines(corpus, count)):
            file.writelines(json.dumps({"group": f"g{number:03}", "text": line}) + "\n" for line in lines)
    return path


def _split_lines(corpus: Path, count: int) -> Iterator[list[str]]:
    lines = corpus.read_text("utf-8").splitlines()
    return (lines[len(lines) * number // count : len(lines) * (number + 1) // count] for number in range(count))


def wikipedia_texts(folder: Path) -> Iterator[str]:
    """The articles in a folder of wikiextractor's output."""
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        yield from _ARTICLE.findall(path.read_text("utf-8"))
