"""A condition compares values alike, whatever their types."""

from datetime import UTC, date, datetime

import numpy as np
import pytest

from tallyvec.corpus.fields.conditions import Condition
from tallyvec.errors import ConfigError


@pytest.mark.parametrize(
    ("given", "inside", "outside"),
    [
        (1946, [1946, 1946.0, "1946", date(1946, 3, 1), (1, 1946)], [1947, "01946", None, ()]),
        ("007", ["007"], [7, "7"]),
        (2**62 + 1, [2**62 + 1], [2**62]),
        (0.1, [0.1, "0.10"], [0.11]),
        (True, [True, "TRUE"], [False, 1]),
        ("New  York", ["new york ", ("Ohio", "New York")], ["York"]),
        (np.array([1, 3]), [1, 3], [2]),
        (["Whig", None], ["Whig", None, "", float("nan")], ["NA"]),
        ("2020-03", [date(2020, 3, 31)], [date(2020, 4, 1)]),
        (date(2020, 3, 4), ["2020-03-04T23:00:00-09:00", datetime(2020, 3, 4, 1)], [date(2020, 3, 5)]),
        (datetime(2020, 3, 4), [datetime(2020, 3, 4, tzinfo=UTC)], [datetime(2020, 3, 4, 1)]),
        ((8, 11), [8, "10", "09", 10.5, (1, 9)], [11, "7", "NA", None, True]),
        ((None, 0), [-0.5], [0]),
        ({"from": "1946"}, [date(1946, 1, 1), "04/03/1946", "March 1950"], [datetime(1945, 12, 31, 23)]),
        (("2020-03-01", "2021"), ["2020-03", 20200301, 1585063260, "24.03.2020"], [2021, date(2020, 2, 29)]),
    ],
    ids=str,
)
def test_what_matches(given, inside, outside):
    condition = Condition.of("y", given)
    assert [value for value in inside + outside if condition.matches(value)] == inside


@pytest.mark.parametrize(
    ("given", "value"),
    [((2015, 2016), "15.08.26"), (("2020-07-01", None), 2020), ((1, 5), "3 stars"), ((None, 20200101), "2021-01-01")],
)
def test_a_range_does_not_guess(given, value):
    with pytest.raises(ConfigError, match=f"is a range, and the value '{value}'"):
        Condition.of("y", given).matches(value)


def test_a_format_settles_ambiguous_dates():
    assert Condition.of("y", (2015, 2016), "%y.%m.%d").matches("15.08.26")


@pytest.mark.parametrize("given", [[], (1, 2, 3), (2, 1), (1, 1), ("Whig", "Tory"), {"min": 1}, (None, None), [[1]]])
def test_a_meaningless_condition_is_refused(given):
    with pytest.raises(ValueError, match=r"^y "):
        Condition.of("y", given)
