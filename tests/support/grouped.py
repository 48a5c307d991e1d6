"""The tests of groups share a small corpus whose records have fields of several types."""

import json
import random

from helpers import Project

PARTIES = ("Whig", "Tory", "Free, Soil")


def _records():
    draw = random.Random(0)
    for number in range(360):
        party = PARTIES[number % 3]
        words = [f"t{number % 4}w{draw.randrange(9)}" for _ in range(draw.randrange(1, 12))]
        words += ["the", f"rare{number}", "tariff" if party == "Whig" else "crown"]
        record = {"party": party, "year": 1800 + number % 40, "day": f"2020-{1 + number % 12:02}-15"}
        record |= {"tags": ["war", "trade"][: number % 3]} | ({"home town": "Bath"} if number % 5 else {})
        yield record | {"text": " ".join(draw.sample(words, len(words)))}


RECORDS = list(_records())
FIELDS = ["party", "year", "day", "tags", "home town"]


def grouped_project(folder, settings=None):
    project = Project(folder)
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in RECORDS))
    project.settings |= {"corpus.fields": FIELDS, "vocab.min_count": 3, "svd.dims": 6} | (settings or {})
    project.model = project.run()
    return project
