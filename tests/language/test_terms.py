from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_plugin.language.terms import name_term, name_terms, terms_of, words_of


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
        ("كليد", "کلید زیر گلدان است"),
        ("48217", "کد ۴۸۲۱۷"),
        ("KIRMIZI", "Kırmızı"),
        ("istanbul", "İSTANBUL'da"),
        ("48213", "booking QX48213"),
        ("lodz", "Łódź"),
        ("كتاب", "الكِتَاب"),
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
    assert {term for word in words_of(text) for term in word.terms} == set(found)


def test_threads_agree():
    texts = [f"walking{number}s talking{number}ed" for number in range(2000)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(terms_of, texts)) == [terms_of(text.upper()) for text in texts]


@pytest.mark.parametrize(
    ("typed", "name"),
    [("maria", "Мария"), ("марией", "Maria K"), ("alexander", "Александр"), ("小明", "王小明")],
)
def test_a_name_is_found_in_any_script_and_case(typed, name):
    assert name_term(typed) in name_terms(name)
    assert not set(name_terms(name)) & set(terms_of(name))
