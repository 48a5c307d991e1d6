"""The corpora of the benchmarks, generated or derived from the one that is given."""

import json
import string
from pathlib import Path

import numpy as np

TOPICS, TOPIC_WORDS = 200, 7_500


def planted_topics(path: Path) -> Path:
    """1.5 million words such as `t12w345`. Each occurs 8 times, in lines of 10 words of its own topic."""
    draw = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(8):
            for topic in range(TOPICS):
                lines = draw.permutation(TOPIC_WORDS).reshape(-1, 10).tolist()
                file.writelines(" ".join(f"t{topic}w{word}" for word in line) + "\n" for line in lines)
    return path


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
