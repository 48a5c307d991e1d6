"""Dates are read in the spellings that exports have, and put documents into slices."""

import datetime
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallyvec
from tallyvec.config.keys import SlicesConfig
from tallyvec.corpus.fields.dates import positions_of
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.errors import ConfigError


def names(values, **settings):
    rule = SliceRule(SlicesConfig(by="when", **settings))
    return list(map(rule.settled(rule.survey(values)).checked_name_of, values))


def write(project, values, **settings):
    """Write a file for each value, so that no task sees them all."""
    for number, value in enumerate(values):
        project.write(f"corpus/{number:02}.jsonl", json.dumps({"when": value, "text": f"the word{number}"}))
    project.settings |= {"slices": {"by": "when", **settings}, "corpus.shard_size": 1}


def documents(model):
    return {name: model.slice(name).documents for name in model.slices}


@pytest.mark.parametrize(
    "value",
    [
        "2020-03-24", "2020/3/24", "2020.03.24", "2020. 3. 24.", "20200324", "2020-03-24T23:59:59.123+09:00",
        "2020-03-24 23:59:59 UTC", "20200324T152100Z", "20200324152100", "202003241521", "24.03.2020",
        "24.3.2020 15:21",
        "24/03/2020", "3/24/2020", "3/24/20 3:21 PM", "03-24-2020", "24 March 2020", "March 24th, 2020 at 3:21 p.m.",
        "Mar. 24, 2020", "24-Mar-20", "24MAR2020:15:21:00", "Tuesday, March 24, 2020", "Tue Mar 24 20:19:24 +0000 2020",
        "Tue, 24 Mar 2020 15:21:00 -0700 (PDT)", "Tue Mar 24 2020 15:21:00 GMT+0900 (Korean Standard Time)",
        "24/Mar/2020:13:55:36 -0700", "2020년 3월 24일", "20년 3월 24일", "2020년 3월 24일 화요일 오후 3시 21분",
        "2020.03.24. 오후 3:21", "2020.03.24(화)", "2020年3月24日", "２０２０年３月２４日",
        "1585063260", "1585063260.5",
        "1585063260000", "1585063260000000", "1585063260000000000", "43914", "43914.75",
        "20200324.0", "03 24, 2020", "2020_03_24",
    ],
)  # fmt: skip
def test_a_spelling_gives_its_day(value):
    assert names([value], every="day") == ["2020-03-24"]
    assert names([value], edges=[2019, 2020, 2021]) == ["2020..2021"]
    assert names([value], edges=["2020-03-23", "2020-03-24", "2020-03-25"]) == ["2020-03-24..2020-03-25"]


@given(
    st.lists(st.dates(datetime.date(1600, 1, 1), datetime.date(2025, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%B %d, %Y", "%Y%m%d", "%Y년 %m월 %d일", 1, 1000]),
)
def test_dates_come_back_from_their_spelling(days, spelling):
    days = [*days, datetime.date(2020, 3, 24), datetime.date(1975, 1, 1)]  # these settle the order and the unit
    seconds = [(day - datetime.date(1970, 1, 1)).days * 86400 + 1 for day in days]
    if isinstance(spelling, str):
        values = [day.strftime(spelling) for day in days]
    else:
        values = [str(second * spelling) for second in seconds]
    assert names(values, every="day") == [day.isoformat() for day in days]


@pytest.mark.parametrize(
    ("every", "name"),
    [("decade", "2020s"), ("year", "2021"), ("quarter", "2021-Q1"), ("month", "2021-01"), ("week", "2020-W53")],
)
def test_a_period_is_named(every, name):
    assert names(["2021-01-03", name], every=every) == [name, name]


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        (["04/03/2020", "24/03/2020"], {"every": "month"}, ["2020-03", "2020-03"]),
        (["04/03/2020", "03/24/2020"], {"every": "month"}, ["2020-04", "2020-03"]),
        (["04/03/2020"], {"every": "year"}, ["2020"]),  # either order gives it
        (["15.08.26", "15.08.26 13:00"], {"every": "year", "date_format": "%y.%m.%d"}, ["2015", "2015"]),
        (["1/20/85", "1/20/09"], {"every": "decade"}, ["1980s", "2000s"]),
        (["1790", "March 1799", "1800.03"], {"every": "decade"}, ["1790s", "1790s", "1800s"]),
        (["202003"], {"every": "quarter", "date_format": "%Y%m"}, ["2020-Q1"]),
        (["n/a", "", "0000-00-00", "2020"], {"every": "year"}, [None, None, None, "2020"]),
        (["log-2020-03-04.txt"], {"every": "month", "pattern": r"\d[-\d]+"}, ["2020-03"]),
        (["2020.03.04 오후 1:00", "3/14/2020 12:30 AM"], {"edges": ["2020-03-04T12:00", "2020-03-14T01:00"]},
         ["2020-03-04T12:00..2020-03-14T01:00"] * 2),
        (["1500", "43914"], {"edges": [1000, 2000, 2100]}, ["1000..2000", None]),  # lengths, say, and no dates
        (["150", "25000"], {"edges": [0, 1000, 2000, 5000]}, ["0..1000", None]),
        (["1999.0", "", "2000.0"], {"every": "year"}, ["1999", None, "2000"]),
        (["0", "-1", "1585063260"], {"every": "year"}, [None, None, "2020"]),
        (["43914"], {"edges": [0, 2000, 50000]}, ["2000..50000"]),
        (["03/24/2020", "2020-03-24", "20200324"], {"pattern": r"20\d\d"}, ["2020"] * 3),
        (["2015000123"], {"pattern": r"^(\d{4})\d*$"}, ["2015"]),
    ],
)  # fmt: skip
def test_a_field_gives_its_slices(values, settings, expected):
    assert names(values, **settings) == expected


@pytest.mark.parametrize(
    ("values", "settings", "words"),
    [
        (["04/03/2020"], {"every": "month"}, "'%d/%m/%Y' (for 2020-03-04) or '%m/%d/%Y' (for 2020-04-03)"),
        (["15.08.26"], {"every": "year"}, "'%y.%m.%d' (for 2015-08-26)"),
        (["24/03/2020", "03/24/2020"], {"every": "month"}, "more than one order"),
        (["1585063260", "1585063260000"], {"every": "year"}, "'1585063260' and '1585063260000'"),
        (["1999", "43914"], {"every": "year"}, "'1999' and '43914'"),
        (["2020"], {"every": "month"}, "spans more than one slice"),
        (["2020"], {"edges": ["2020-01-01", "2020-07-01"]}, "spans more than one slice"),
        (["2020-02-30"], {"every": "year"}, "'2020-02-30', which is no date"),
        (["202003"], {"every": "year"}, "slices.date_format"),
        (["Mar-20"], {"every": "year"}, "slices.date_format"),
        (["4. März 2020"], {"edges": [2000, 2030]}, "no number or date"),
        (["2020-03-04"], {"every": "year", "date_format": "%d/%m/%Y"}, "does not fit"),
        (["1583280000"], {"pattern": r"\d{4}"}, "takes 1583, and that is not its year"),
        (["Wed Oct 10 20:19:24 +0000 2018"], {"pattern": r"\d{4}", "edges": [2000, 2030]}, "slices.every"),
        (["43914"], {"pattern": r"\d{4}"}, "takes 4391"),
        (["24032020"], {"pattern": r"\d{4}"}, "takes 2403"),
        (["92021"], {"every": "year"}, "slices.date_format"),
    ],
)
def test_what_cannot_be_settled_is_refused(values, settings, words):
    with pytest.raises(ConfigError) as caught:
        names(values, **settings)
    assert words in str(caught.value)


def test_one_value_in_the_last_file_settles_the_order_for_all(project):
    write(project, ["04/03/2020"] * 9 + ["05/11/2021", "24/03/2020"], every="month")
    model = project.run(until="slicecounts")
    assert documents(model) == {"2020-03": 10, "2021-11": 1}
    assert [hit.slice for hit in model.concordance("word9")] == ["2021-11"]


def test_an_ambiguous_field_is_not_read_again_once_its_format_is_given(project):
    write(project, ["04/03/2020", "05/03/2020"], every="month")
    with pytest.raises(ConfigError, match="date_format"):
        project.run(until="slicecounts")
    project.settings["slices"]["date_format"] = "%m/%d/%Y"
    assert documents(project.run(until="slicecounts")) == {"2020-04": 1, "2020-05": 1}
    assert "tokenize" not in project.computed
    project.settings["slices"]["every"] = "decade"
    assert project.run(until="slicecounts").slice(2020).name == "2020s"  # a decade also goes by its first year


def test_labels_that_differ_in_case_or_spacing_share_the_commonest_spelling(project):
    write(project, ["LIB  DEM ", "Lib Dem", "Lib\xa0dem", "Lib Dem", "Whig"])
    with pytest.warns(tallyvec.TallyvecWarning, match="2 value.* counts as 'Lib Dem'"):
        model = project.run(until="slicecounts")
    assert documents(model) == {"Lib Dem": 4, "Whig": 1}
    assert model.slice("LIB DEM").word_counts.sum() == 8


def test_only_slices_with_an_order_have_positions():
    assert positions_of(["1790s", "1800s", "1850s"]) == pytest.approx([1790, 1800, 1850], abs=0.01)
    assert positions_of(["2020-Q1", "2020-Q3"]) == pytest.approx([2020, 2020.5], abs=0.01)
    assert positions_of(["1", "2", "10"]) == [1, 2, 10]
    assert positions_of(["0..1", "1..50"]) == [0, 1]
    assert positions_of(["Democratic", "Whig"]) is None
