import pytest

from memory_plugin.intake.spam.repeats import (
    SAME_MEANING,
    SAME_MEANING_ON_AVERAGE,
    Said,
    find_paraphrased,
    is_flood,
    is_repeat,
)
from memory_plugin.intake.spam.score import SpamScore

ADVERT = "Earn 500 dollars a day from home, click the link in my profile"
PLAIN = "The garden party was moved behind the old library"
HOUR = 3600


def repeats(old, new, gap=5):
    return is_repeat(Said(new, gap), Said(old, 0))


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
def test_a_disguised_copy_is_a_repeat(old, new):
    assert repeats(old, new)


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
    assert repeats(old, new)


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
        ("I have five years of experience with C#", "I have five years of experience with C++"),
        ("The ticket for the late train costs $40", "The ticket for the late train costs €40"),
        ("Оплатил счёт 1041 ✅", "Оплатил счёт 1042 ✅"),
        ("🔥💰🚀🔥💰🚀🔥💰🚀", "🐈🌧🍲🐈🌧🍲🐈🌧🍲"),
        ("วันนี้อากาศดีมากเลยไปเที่ยวกัน", "พรุ่งนี้ฉันต้องไปทำงานแต่เช้า"),
    ],
)
def test_a_look_alike_that_says_something_new_is_distinct(old, new):
    assert not repeats(old, new)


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
        "کسی می‌داند جلسه ساعت چند شروع می‌شود؟",
        "give me another joke about penguins",
        "the printer is stuck again, any ideas",
        "how do I reset the password of my account",
        "有人知道会议几点开始吗？",
        "¿Alguien sabe a qué hora empieza la charla",
    ],
)
def test_short_answers_commands_and_questions_may_be_repeated(text):
    assert not repeats(text, text)


@pytest.mark.parametrize(
    "plea",
    [
        "my sound stopped working after the upgrade",
        "Mein Drucker druckt seit dem Update nicht mehr",
        "güncellemeden sonra yazıcım çalışmıyor",
    ],
)
def test_a_plea_may_be_repeated_after_a_pause_but_an_advert_may_not(plea):
    assert not repeats(plea, plea, gap=120)
    assert repeats(plea, plea, gap=2)
    assert repeats(ADVERT, ADVERT, gap=HOUR - 1)


@pytest.mark.parametrize(
    ("text", "gap", "floods"),
    [
        (ADVERT, 1, True),
        (ADVERT, 7, False),
        (ADVERT * 20, 9, True),
        (ADVERT * 20, 15, False),
        ("ok", 0, False),
    ],
)
def test_a_flood_is_faster_than_typing(text, gap, floods):
    assert is_flood(Said(text, gap), Said(text, 0)) is floods


def test_a_close_meaning_counts_only_for_a_rewording():
    def found(old, new, cosine):
        return bool(find_paraphrased(Said(new, 5), {7: Said(old, 0)}, {7: cosine}))

    reworded = "Behind the old library is where the garden party was moved"
    assert found(PLAIN, reworded, SAME_MEANING + 0.01)
    assert not found(PLAIN, reworded, SAME_MEANING - 0.01)
    assert not found(PLAIN, PLAIN.replace("library", "school"), 0.99)
    assert not found("I love cats", "Cats, I love them", 0.99)


def test_adverts_that_are_close_on_average_count():
    earlier = {1: Said("Click my profile link and earn 500 dollars daily at home", 0), 2: Said(ADVERT, 1)}
    new = Said("From home you can earn money every day, just click my link", 2)
    close = SAME_MEANING_ON_AVERAGE + 0.01
    assert find_paraphrased(new, earlier, {1: close, 2: close}) == earlier
    assert not find_paraphrased(new, earlier, {1: close})


def flood(score, now, in_dm=False):
    for _ in range(3):
        score = score.after_spam(now, in_dm=in_dm)
    return score


def test_the_score_falls_with_time_and_clean_messages():
    score = SpamScore().after_spam(HOUR, in_dm=False)
    assert score.score(3 * HOUR) == pytest.approx(0.81)
    assert score.after_clean(HOUR, in_dm=False).score(HOUR) == pytest.approx(0.9)
    assert score.score(0) == 1  # a clock that went back adds nothing


def test_a_block_expires_with_a_clean_score_and_the_next_is_longer():
    blocked = flood(SpamScore(), HOUR)
    assert blocked.is_blocked(2 * HOUR - 1)
    assert not blocked.is_blocked(2 * HOUR)
    assert blocked.score(2 * HOUR) == 0
    assert flood(blocked, 2 * HOUR).blocked_until == 4 * HOUR


def test_a_block_in_a_dm_lasts_minutes():
    assert flood(SpamScore(), HOUR, in_dm=True).blocked_until == HOUR + 300
    assert flood(SpamScore(block_count=50), HOUR, in_dm=True).blocked_until == HOUR + 1800
