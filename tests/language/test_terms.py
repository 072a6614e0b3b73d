from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_plugin.language.terms import ASKS, HAS_NUMBER, TELLS_TIME, terms_by_word, terms_of, traits_of


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("paints", "I was painting"),
        ("buy", "she bought it"),
        ("reuniones", "mañana hay una reunión"),
        ("comprar", "compramos el pan"),
        ("Häuser", "das Haus ist alt"),
        ("STRASSE", "die Straße ist zu"),
        ("собаками", "моя собака"),
        ("елка", "купили ёлку"),
        ("猫", "我的猫很好"),
        ("寿司", "昨日寿司を食べた"),
        ("회의", "내일 회의는 취소"),
        ("किताबें", "मेरी किताब"),
        ("👍🏽", "ok👍"),
        ("cafe", "at the Cafe\u0301!"),
        ("wifi", "ＷＩＦＩ密码"),
        ("where is Barcelona", "vivo en Barcelona"),
        ("war", "the war"),
    ],
)
def test_a_word_matches_its_other_forms(query, text):
    assert set(terms_of(query)) & set(terms_of(text))


def test_english_words_are_not_merged_by_other_stemmers():
    assert not set(terms_of("where is the car")) & set(terms_of("I do not care"))


def test_stop_words_and_operators_give_no_terms():
    assert terms_of('what is it AND NOT "*" ^ -') == []


@given(st.text(st.characters(exclude_categories=())))
def test_terms_are_distinct_32_bit_numbers(text):
    found = terms_of(text)
    assert len(set(found)) == len(found)
    assert all(-(2**31) <= term < 2**31 for term in found)
    assert {term for word in terms_by_word(text) for term in word} == set(found)


def test_threads_agree():
    texts = [f"walking{number}s talking{number}ed" for number in range(2000)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(terms_of, texts)) == [terms_of(text.upper()) for text in texts]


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
