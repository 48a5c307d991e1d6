"""The report's tests share a run with eight topics, a word that moves between two, and words that look like code."""

import json
import random
import re

import pytest

from helpers import Project
from tallyvec import TallyvecWarning
from tallyvec.model.change import reader
from tallyvec.model.report import changes, lexicon, slices, word_map

MARKUP = "</script><img/src=x/onerror=document.title=1>/*script*/"
SHELL = "-it's$(true)"
OLD, MIDDLE, NEW, TINY = "1 old", "2 <b>&#=", "3 new", "4 tiny"
MAP_WORDS = 150
NAMED = {"t0w0": MARKUP, "t1w0": "자동차", "t2w0": "car", "t2w29": "carriage", "t3w29": SHELL, "t4w0": "water"}


def _records():
    draw = random.Random(0)
    for line in range(2400):
        era = (OLD, MIDDLE, NEW)[line % 3]
        topic = line % 8
        words = [f"t{topic}w{rank}" for rank in draw.choices(range(30), range(35, 5, -1), k=7)]
        words += ["the", "and"]
        if topic == (5 if era == OLD else 6):
            words.append("mouse")
        if topic == 7 and era == NEW:
            words.append("laptop")
        yield {"era": era, "text": " ".join(NAMED.get(word, word) for word in draw.sample(words, len(words)))}
    yield from [{"era": TINY, "text": "car water"}, {"text": "hermit"}, {"text": "hermit"}, {"text": "once"}]


def reported_project(folder):
    project = Project(folder)
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in _records()))
    project.settings |= {"slices.by": "era", "tokenize.tokenizer": "whitespace", "svd.dims": 16}
    project.settings |= {"vocab.min_count": 2, "vocab.stopwords": ["and"]}
    with pytest.warns(TallyvecWarning, match="no slice"):
        project.model = project.run()
    project.page = project.folder / "report.html"
    project.data = write_report(project.model, project.page, {"MAP_WORDS": MAP_WORDS}, words=["the", "자동차", MARKUP])
    return project


def write_report(model, page, limits, **options):
    """Write a report with some of its size limits lowered, and return its data."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in limits.items():
            [module] = (module for module in (changes, lexicon, slices, word_map, reader) if hasattr(module, name))
            patch.setattr(module, name, value)
        model.report(page, **options)
    return data_of(page)


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])
