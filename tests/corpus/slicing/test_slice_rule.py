"""A field's value is mapped to a slice's name, and mistakes in `slices` are explained."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallyvec.config.file import load_config
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.errors import ConfigError

CENTURIES = {"edges": [1790, 1900, 2022]}
HALVES = {"edges": ["2020-01-01", "2020-07-01", "2021"]}


def config(slices, *overrides):
    return load_config({"corpus": {"paths": "a.jsonl"}, "output": "run", "slices": slices}, overrides)


def rule(**settings):
    return SliceRule(config({"by": "field", **settings}).slices)


@pytest.mark.parametrize(
    ("settings", "value", "name"),
    [
        ({}, " Whig ", "Whig"),
        ({}, "e\u0301te\u0301", "été"),
        ({}, "../<b>", "../<b>"),
        ({}, " ", None),
        ({"pattern": r"/(\d{4})$"}, "03/04/1999", "1999"),
        ({"pattern": r"\d{4}"}, "in 1999", "1999"),
        ({"pattern": "(a)|b"}, "b", None),
        ({"pattern": "(a)"}, "b", None),
        (CENTURIES, "1790", "1790..1900"),
        (CENTURIES, "1899.9", "1790..1900"),
        (CENTURIES, "1900.0", "1900..2022"),
        (CENTURIES, "1899-12-31T23:59:59Z", "1790..1900"),
        (CENTURIES, "1789", None),
        (CENTURIES, "2022", None),
        (CENTURIES, "nan", None),
        (CENTURIES, "03/04/1999", "1900..2022"),
        (CENTURIES | {"pattern": r"(\d+)$"}, "03/04/1999", "1900..2022"),
        ({"edges": [0.1, 0.3, 0.5]}, "0.3", "0.3..0.5"),
        (HALVES, "2020-06-30 23:59:59.999+09:00", "2020-01-01..2020-07-01"),
        (HALVES, "2020/7/1", "2020-07-01..2021"),
        (HALVES, "2020-07", "2020-07-01..2021"),
        (HALVES, "2020-02-30", None),
        (HALVES, "1593561600", "2020-07-01..2021"),
    ],
)
def test_a_value_gets_its_name(settings, value, name):
    unsettled = rule(**settings)
    assert unsettled.settled(unsettled.survey([value])).name_of(value) == name


@given(st.sets(st.integers(-20, 20), min_size=2), st.integers(-22, 22))
def test_a_bin_holds_its_lower_edge(edges, value):
    below = [edge for edge in edges if edge <= value]
    above = [edge for edge in edges if edge > value]
    expected = f"{max(below)}..{min(above)}" if below and above else None
    assert rule(edges=sorted(edges)).name_of(str(value)) == expected


@pytest.mark.parametrize("names", [["-2", "0.25", "0.5", "10"], ["a", "B", "week2", "week10"]])
def test_names_are_in_order(names):
    assert rule().in_order(names[::-1]) == names


def test_edges_may_be_python_values():
    assert rule(edges=np.arange(1900.0, 1930, 10)).bins == ["1900..1910", "1910..1920"]
    assert rule(edges=[datetime.date(2020, 1, 1), datetime.datetime(2021, 1, 1)]).bins == ["2020-01-01..2021-01-01"]


@pytest.mark.parametrize(
    ("slices", "words"),
    [
        ("party", "slices: {by: party}"),
        ({"edges": [1, 2]}, "slices: {by: party}"),
        ({"by": "year", "edge": [1, 2]}, "Did you mean slices.edges"),
        ({"by": "year", "edges": 1900}, "must be a list"),
        ({"by": "year", "edges": [1900]}, "from 2 to 501 edges"),
        ({"by": "year", "edges": range(10**12)}, "from 2 to 501 edges"),
        ({"by": "year", "edges": [1900, 1900.0]}, "must rise"),
        ({"by": "year", "edges": [1900, "later"]}, "must all be numbers"),
        ({"by": "day", "every": "year", "edges": [1, 2]}, "either slices.every or slices.edges"),
        ({"by": "day", "every": "fortnight"}, "slices.every: must be 'decade'"),
        ({"by": "day", "date_format": "%Y"}, "needs slices.every"),
        ({"by": "day", "every": "year", "date_format": "dd/mm/yyyy"}, "such as '%d/%m/%Y'"),
        ({"by": "day", "every": "year", "date_format": "%Y %Q"}, "such as '%d/%m/%Y'"),
        ({"by": "path", "pattern": "(a"}, "regular expression"),
    ],
)
def test_a_mistake_is_named(slices, words):
    with pytest.raises(ConfigError) as caught:
        config(slices)
    assert words in str(caught.value)


def test_an_option_changes_the_slices_or_turns_them_off():
    assert config({"by": "year"}, "slices.edges=[1,2]").slices.edges == ["1", "2"]
    assert config({"by": "year"}, "slices=null").slices is None


def test_a_text_is_no_name():
    with pytest.raises(ConfigError, match="over 1,000 characters"):
        rule().name_of("long " * 300)
