import pytest

from memory_plugin.intake.spam.repeats import Likeness, Said, compare_characters, find_paraphrased
from memory_plugin.intake.spam.score import SpamScore

ADVERT = "Earn 500 dollars a day from home, click the link in my profile"
PLAIN = "The garden party was moved behind the old library"
HOUR = 3600


def likeness(old, new, gap=5):
    return compare_characters(Said(new, gap), Said(old, 0))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PLAIN, PLAIN),
        (PLAIN, PLAIN.upper() + "!!! 🎉"),
        ("Нужен человек для удалённой работы", "Hyжeн чeлoвeк для yдалённoй paбoты"),
        ("รับสมัครงานออนไลน์รายได้ดีมากทักแชทเลย", "รับสมัครงานออนไลน์รายได้ดีมากทักแชทเลย"),
        ("高薪兼职日结加我微信", "高薪兼职日结加我微信！"),
        ("🔥💰🚀🔥💰🚀🔥💰🚀", "🔥💰🚀🔥💰🚀🔥💰🚀"),
        ("https://example.com/win", "https://example.com/win"),
        (f"Want more? {ADVERT}", f"Want more? {ADVERT}"),
    ],
)
def test_a_disguised_copy_is_a_copy(old, new):
    assert likeness(old, new) is Likeness.COPY


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ADVERT, ADVERT.replace("500", "700")),
        (f"{ADVERT} qwe", f"{ADVERT} zxc"),
        (f"{ADVERT} https://example.com/1", f"{ADVERT} https://example.com/2"),
        (PLAIN, PLAIN.replace("garden", "gadren")),
        (PLAIN, f"{PLAIN} 2"),
        (f"{PLAIN} (2)", f"{PLAIN} (3)"),
    ],
)
def test_padding_does_not_hide_a_repeat(old, new):
    assert likeness(old, new) is Likeness.VARIANT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The budget meeting is tomorrow at 5pm", "The budget meeting is tomorrow at 6pm"),
        ("Note 17: nothing much happened at the depot", "Note 18: nothing much happened at the depot"),
        ("This is ordinary message number 1", "This is ordinary message number 2"),
        ("Shopping list: milk, eggs, flour, apples", "Shopping list: milk, eggs, flour, apples, tea"),
        ("Ann takes the early shift on Monday", "Ann takes the early shift on Friday"),
        ("I am allergic to peanuts and shellfish", "I am not allergic to peanuts and shellfish"),
        ("64 bytes from host: icmp_seq=2 time=0.024 ms", "64 bytes from host: icmp_seq=3 time=0.031 ms"),
        ("look https://example.com/photos/a1", "look https://example.com/photos/a2"),
        ("Bob: please paste the whole log", "Eve: please paste the whole log"),
        ("🔥💰🚀🔥💰🚀🔥💰🚀", "🐈🌧🍲🐈🌧🍲🐈🌧🍲"),
        ("วันนี้อากาศดีมากเลยไปเที่ยวกัน", "พรุ่งนี้ฉันต้องไปทำงานแต่เช้า"),
    ],
)
def test_a_look_alike_that_says_something_new_is_distinct(old, new):
    assert likeness(old, new) is Likeness.DISTINCT


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "+1",
        "👍👍",
        "muchas gracias",
        "@some_long_bot_name thank you",
        "/weather in the north of Portugal",
        "Has the release been published anywhere yet?",
        "give me another joke about penguins",
        "the printer is stuck again, any ideas",
        "how do I reset the password of my account",
        "¿Alguien sabe a qué hora empieza la charla",
    ],
)
def test_short_answers_commands_and_questions_may_be_repeated(text):
    assert likeness(text, text) is Likeness.DISTINCT


def test_a_plea_may_be_repeated_after_a_pause_but_an_advert_may_not():
    plea = "my sound stopped working after the upgrade"
    assert likeness(plea, plea, gap=120) is Likeness.DISTINCT
    assert likeness(plea, plea, gap=2) is Likeness.COPY
    assert likeness(ADVERT, ADVERT, gap=HOUR - 1) is Likeness.COPY
    assert likeness(ADVERT, ADVERT, gap=HOUR + 1) is Likeness.DISTINCT


def test_a_close_meaning_counts_only_for_a_rewording():
    def found(old, new, cosine):
        return find_paraphrased(Said(new, 5), [Said(old, 0)], [cosine])

    reworded = "Behind the old library is where the garden party was moved"
    assert found(PLAIN, reworded, 0.93) == [0]
    assert found(PLAIN, reworded, 0.91) == []
    assert found(PLAIN, PLAIN.replace("library", "school"), 0.99) == []
    assert found("I love cats", "Cats, I love them", 0.99) == []


def test_adverts_that_are_close_on_average_count():
    earlier = [Said("Click my profile link and earn 500 dollars daily at home", 0), Said(ADVERT, 1)]
    new = Said("From home you can earn money every day, just click my link", 2)
    assert find_paraphrased(new, earlier, [0.88, 0.87]) == [0, 1]
    assert find_paraphrased(new, earlier[:1], [0.88]) == []


def flood(standing, now, in_dm=False):
    for _ in range(3):
        standing = standing.after_spam(now, in_dm=in_dm)
    return standing


def test_the_score_falls_with_time_and_clean_messages():
    standing = SpamScore().after_spam(HOUR, in_dm=False)
    assert standing.score(3 * HOUR) == pytest.approx(0.81)
    assert standing.after_clean(HOUR).score(HOUR) == pytest.approx(0.9)
    assert standing.score(0) == 1  # a clock that went back adds nothing


def test_a_block_expires_with_a_clean_score_and_the_next_is_longer():
    blocked = flood(SpamScore(), HOUR)
    assert blocked.is_blocked(2 * HOUR - 1)
    assert not blocked.is_blocked(2 * HOUR)
    assert blocked.score(2 * HOUR) == 0
    assert flood(blocked, 2 * HOUR).blocked_until == 4 * HOUR


def test_a_block_in_a_dm_lasts_minutes():
    assert flood(SpamScore(), HOUR, in_dm=True).blocked_until == HOUR + 300
    assert flood(SpamScore(block_count=50), HOUR, in_dm=True).blocked_until == HOUR + 1800
