from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_plugin.language.dates import DAY, periods

WEDNESDAY = datetime(2024, 6, 12, 10, tzinfo=UTC)


def days(query):
    named = periods(query, WEDNESDAY)
    return [(str(datetime.fromtimestamp(start, UTC).date()), (end - start) / DAY) for start, end in named]


@pytest.mark.parametrize(
    "query",
    [
        "8 May, 2023",
        "MAY 8th 2023?",
        "2023-05-08",
        "8.5.2023",
        "8 de mayo de 2023",
        "am 8. Mai 2023",
        "8 мая 2023",
        "2023年5月8日",
    ],
)
def test_spellings_of_one_day(query):
    assert days(query) == [("2023-05-08", 1)]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("in May", ("2024-05-01", 31)),
        ("Dec 2023", ("2023-12-01", 31)),
        ("in 2022", ("2022-01-01", 365)),
        ("between August 11 and August 15 2023", ("2023-08-11", 5)),
        ("yesterday", ("2024-06-11", 1)),
        ("last Friday", ("2024-06-07", 1)),
        ("last week", ("2024-06-03", 7)),
        ("на прошлой неделе", ("2024-06-03", 7)),
        ("hace 3 días", ("2024-06-09", 1)),
        ("two weeks ago", ("2024-05-26", 7)),
    ],
)
def test_stretches(query, first):
    assert days(query)[0] == first


def test_slashes_are_read_both_ways():
    assert sorted(days("5/8/2023")) == [("2023-05-08", 1), ("2023-08-05", 1)]


@pytest.mark.parametrize("query", ["may I go", "ask April", "31 feb 2023", "0000-00-00", "port 8080"])
def test_no_time(query):
    assert days(query) == []


@given(
    st.lists(st.sampled_from([*"0139 -/.月²٣", "may", "2023", "9999", "last", "weeks", "ago", "from"])).map(
        "".join
    )
)
def test_any_text_gives_ordered_periods(query):
    assert all(start < end for start, end in periods(query, WEDNESDAY))
