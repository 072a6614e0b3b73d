from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_plugin.language.dates import ASKS, HAS_NUMBER, TELLS_TIME, fixes_the_time, periods, traits_of
from memory_plugin.model.limits import DAY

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
        ("last weekend", ("2024-06-08", 2)),
        ("на выходных", ("2024-06-08", 2)),
        ("в мае", ("2024-05-01", 31)),
        ("last month", ("2024-05-01", 31)),
        ("last year", ("2023-01-01", 365)),
        ("上周", ("2024-06-03", 7)),
        ("geçen hafta", ("2024-06-03", 7)),
        ("هفته گذشته", ("2024-06-03", 7)),
        ("la semaine dernière", ("2024-06-03", 7)),
    ],
)
def test_stretches(query, first):
    assert days(query)[0] == first


@pytest.mark.parametrize(
    ("queries", "day"),
    [
        (
            "on Monday|what did we discuss last Monday?|в понедельник|el lunes|lundi|pazartesi|星期一|月曜日"
            "|دوشنبه|na segunda-feira|w poniedziałek|у понеділок|월요일에|hari Senin|"
            "apa yang kita bahas hari Senin?|qu'a-t-on dit avant-hier ?|day before yesterday|позавчера",
            "2024-06-10",
        ),
        (
            "ten days ago|10 дней назад|десять дней назад|hace diez días|il y a 10 jours|vor zehn Tagen|10天前"
            "|十天前|۱۰ روز پیش|10 gün önce|dieci giorni fa|10 dni temu|قبل 10 أيام|10 दिन पहले|10일 전|há 10 dias"
            "|for 10 dage siden|the receipt for 10 days ago|10 hari yang lalu|10 ngày trước",
            "2024-06-02",
        ),
        ("hier|ontem|dün|kemarin|دیروز|أمس|어제|昨日|wczoraj|учора|hôm qua|אתמול|เมื่อวาน|i går", "2024-06-11"),
    ],
)
def test_one_day_in_many_languages(queries, day):
    assert {query: days(query) for query in queries.split("|") if days(query) != [(day, 1)]} == {}


@pytest.mark.parametrize(
    "query", ["за последние сутки", "in the past 24 hours", "últimas 24 horas", "son 24 saat", "最近一天"]
)
def test_a_stretch_up_to_now(query):
    ((start, end),) = periods(query, WEDNESDAY)
    assert start == pytest.approx(WEDNESDAY.timestamp() - DAY, abs=1)
    assert end > WEDNESDAY.timestamp()


@pytest.mark.parametrize(
    ("queries", "is_fixed"),
    [
        (
            "last Friday|yesterday|3 days ago|8 May 2023|2023-05-08|в прошлую субботу|el lunes pasado|上周",
            True,
        ),
        ("on Friday|for Friday|today|this week|at the weekend|8 May|in May|в субботу|el lunes|周末", False),
    ],
)
def test_a_day_may_be_the_coming_one_unless_the_text_fixes_it(queries, is_fixed):
    assert [query for query in queries.split("|") if fixes_the_time(query) != is_fixed] == []


def test_days_are_those_of_the_time_zone():
    ((start, _),) = periods("yesterday", WEDNESDAY.astimezone(ZoneInfo("Pacific/Kiritimati")))
    assert datetime.fromtimestamp(start, UTC) == datetime(2024, 6, 11, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("really?", ASKS),
        ("see https://example.org/a?b=c", 0),
        ("at 5pm", HAS_NUMBER | TELLS_TIME),
        ("в пятницу", TELLS_TIME),
        ("I may go", 0),
    ],
)
def test_traits(text, bits):
    assert traits_of(text) == bits


def test_slashes_are_read_both_ways():
    assert sorted(days("5/8/2023")) == [("2023-05-08", 1), ("2023-08-05", 1)]


@pytest.mark.parametrize(
    "query",
    [
        "may I go",
        "ask April",
        "31 feb 2023",
        "0000-00-00",
        "port 8080",
        "wer ist hier?",
        "Wo finde ich eine Apotheke?",
        "Book a hotel for 3 days",
        "Plan a trip for two weeks",
        "What did I order last time?",
        "It is time for lunch",
        "What to do 3 days before the wedding",
        "A toy for my son, 3 years old",
        "Son 3 días de viaje",
        "No salí de casa",
        "Senin adın ne?",
        "Saya cuma mau tanya",
        "ask Fred",
        "ma",
        "喝水",
    ],
)
def test_no_time(query):
    assert days(query) == []


@given(
    st.lists(st.sampled_from([*"0139 -/.月²٣", "may", "2023", "9999", "last", "weeks", "ago", "from"])).map(
        "".join
    )
)
def test_any_text_gives_ordered_periods(query):
    assert all(start < end for start, end in periods(query, WEDNESDAY))
