from dataclasses import replace

import pytest

from memory_plugin import InputError, Memory
from memory_plugin.model.limits import WORKING_SIZE
from tests.recall.chat import cat, learn, say, small_talk
from tests.support.people import ago, ann, bob, fill, found

FOREIGN = {
    "собаками": "Вчера гулял с собакой в парке",
    "reuniones": "La reunión se canceló",
    "Häuser": "Das Haus gehört meiner Tante",
    "护照": "我的护照在抽屉里",
    "寿司": "昨日は寿司を食べました",
    "🦄": "🦄🦄",
}


@pytest.mark.meaning
async def test_a_busy_chat(memory):
    """Foreign words, meaning with no word in common, and queries with no answer."""
    talk = small_talk(120)
    await say(memory, ann, *talk[:60], "I am allergic to peanuts", *FOREIGN.values(), days=3)
    await say(memory, bob, *talk[60:], *(f"Avoid the {place} road" for place in "ABCDEFGHIJKLMNOP"))
    for query, text in FOREIGN.items():
        assert (await found(memory, cat, query))[0] == text
    assert "I am allergic to peanuts" in await found(memory, cat, "which nuts should we avoid?")
    for query in ("quantum chromodynamics", "квантовая физика", "🚀", "", "the of"):
        assert await found(memory, cat, query) == []


async def test_the_match_leads_its_neighbours(memory):
    await say(memory, bob, "Morning all", days=2)
    await say(memory, bob, "We shipped 14 boxes of spare parts to 3 offices on Monday", "I keep bees", "ok")
    assert (await found(memory, ann, "bees"))[0] == "I keep bees"


async def test_the_answer_comes_with_its_question(memory):
    await say(memory, ann, *small_talk(30), "Does anyone know the wifi password?", days=1)
    await memory.record(bob, "hunter2", sent_at=ago(days=1))
    await say(memory, ann, *small_talk(30))
    assert "hunter2" in await found(memory, cat, "wifi password", 4)


@pytest.mark.parametrize("later_messages", [20, WORKING_SIZE + 20])
async def test_a_reply_comes_along_however_late(memory, later_messages):
    await say(memory, ann, "Does anyone know the wifi password?", days=9, message_id="q")
    await say(memory, cat, *small_talk(30), days=8)
    await say(memory, bob, "hunter2", days=7, reply_to="q")
    await fill(memory, cat, later_messages)
    hits = await memory.search(cat, "wifi password", limit=3)
    (answer,) = (hit for hit in hits if hit.text == "hunter2")
    assert "reply_link" in answer.parts
    assert all(sum(hit.parts.values()) == pytest.approx(hit.score, abs=1e-3) for hit in hits)


@pytest.mark.parametrize(
    ("asker", "query", "colour"),
    [
        (ann, "what is my favourite colour?", "green"),
        (bob, "what is my favourite colour?", "red"),
        (ann, "Bob's favourite colour", "red"),
        (ann, "favourite colour of @kitty", "blue"),
        (ann, "Cath's favourite colour", "blue"),
    ],
)
@pytest.mark.meaning
async def test_people_in_a_query(memory, asker, query, colour):
    for who, theirs in ((ann, "green"), (bob, "red"), (cat, "blue")):
        await say(memory, who, f"My favourite colour is {theirs}")
    assert colour in (await found(memory, asker, query))[0]


async def test_a_name_that_is_an_ordinary_word_is_still_searched_for(memory):
    await say(memory, replace(bob, name="Printer"), "hello", days=5)
    await say(memory, ann, *small_talk(49))
    assert "printer" in (await found(memory, ann, "printer"))[0]


@pytest.mark.parametrize("later_messages", [0, WORKING_SIZE + 20])
async def test_a_date_picks_among_like_messages(memory, later_messages):
    for days in range(200, 20, -2):
        await say(memory, ann, f"We cooked recipe number {days}", days=days)
    await fill(memory, bob, later_messages)
    query = f"what did we cook on {ago(days=180):%d %B %Y}?"
    assert (await found(memory, bob, query))[0] == "We cooked recipe number 180"


async def test_repeats_collapse_to_the_newest_and_different_statements_do_not(memory):
    different = ["Turn the heater on", "Do not turn the heater on", "Heater 101 is off", "Heater 102 is off"]
    await say(memory, ann, "turn the heater on!!", "Turn the heater on.", days=2)
    await say(memory, ann, *different)
    assert sorted(await found(memory, bob, "heater")) == sorted(different)


async def test_what_still_holds_outranks_history(memory):
    await learn(memory, ann, "fact", "Ann lives in Lisbon", subject=ann.person)
    await learn(memory, ann, "fact", "Ann lives in Porto", subject=ann.person, superseded_at=ago(days=1))
    assert await found(memory, bob, "lives in Porto or Lisbon") == [
        "Ann lives in Lisbon",
        "Ann lives in Porto",
    ]
    assert "outdated since" in (await memory.context(bob, "Porto")).formatted


@pytest.mark.parametrize("later_messages", [0, WORKING_SIZE + 20])
async def test_a_topic_brings_its_other_memories(memory, later_messages):
    texts = "The offsite is in Lisbon", "Bring a swimsuit", "The printer is broken"
    trip, packing, _ = [await learn(memory, ann, "group_memory", text) for text in texts]
    assert await found(memory, bob, "offsite") == [trip.text]
    await learn(
        memory, ann, "topic", "trip", cites=[trip, packing], details={"members": [trip.id, packing.id]}
    )
    await fill(memory, bob, later_messages)
    hits = {hit.text: hit for hit in await memory.search(bob, "offsite")}
    assert "topic" in hits[packing.text].parts
    assert "trip" not in hits


async def test_words_alone_serve_without_an_embedder(settings, tmp_path):
    (broken := tmp_path / "model" / "onnx").mkdir(parents=True)
    (broken / "model_quantized.onnx").write_text("not a model")
    async with Memory(settings.model_copy(update={"embedder": f"onnx:{broken.parent}"})) as memory:
        await say(memory, ann, *small_talk(20), "I keep bees", *small_talk(20))
        assert (await found(memory, bob, "who keeps a bee?"))[0] == "I keep bees"


async def test_the_working_set_is_scored_as_documented(memory):
    await say(memory, ann, "I keep bees", *small_talk(70), "I keep wasps", "ok")
    hits = await memory.recall.working_set(memory.reader(ann), "I keep wasps", 100)
    assert len(hits) == 64
    assert "I keep bees" not in [hit.text for hit in hits]
    assert hits[0].parts == pytest.approx({"cosine": 0.6, "sketch": 0.25, "recency": 0.145}, abs=0.002)


async def test_a_negative_limit_is_refused(memory):
    with pytest.raises(InputError, match="limit"):
        await memory.search(ann, "bees", limit=-1)


async def test_a_weekday_finds_that_day_and_not_the_busier_ones_after_it(memory):
    monday = ago(days=0).weekday() or 7
    wanted = ["The venue is booked", "Flyers go out soon", "Sam brings the speakers"]
    await say(memory, ann, *wanted, days=monday)
    await say(memory, bob, *small_talk(80), days=monday - 1)
    assert sorted(await found(memory, cat, "What did we discuss last Monday?", 3)) == sorted(wanted)


@pytest.mark.meaning
@pytest.mark.parametrize(
    ("needed", "ahead", "back"),
    [
        (
            "The Georgian restaurant was superb",
            "Recommend a restaurant for Monday",
            "What did I miss on Monday?",
        ),
        ("Грузинский ресторан был отличный", "Посоветуй ресторан на понедельник", "Что было в понедельник?"),
        (
            "Het Georgische restaurant was top",
            "Naar welk restaurant gaan we maandag?",
            "Wat is er maandag gezegd?",
        ),
    ],
)
async def test_a_request_for_a_coming_day_does_not_bring_up_the_last_one(memory, needed, ahead, back):
    that_day = ["Flyers are printed", "Sam fixed the speakers", "My printer jammed", "Invoice 12 is paid"]
    await say(memory, ann, needed, days=30)
    await say(memory, bob, *that_day, days=ago(days=0).weekday() or 7)

    assert await found(memory, cat, ahead) == [needed]
    assert set(that_day) <= set(await found(memory, cat, back))


@pytest.mark.parametrize(("name", "query"), [("Мария", "What did Maria say?"), ("小明", "小明说了什么")])
async def test_a_name_finds_its_bearer_in_any_script(memory, name, query):
    await say(memory, replace(cat, name=name), "The roses need pruning", days=3)
    await say(memory, bob, *small_talk(60))
    assert (await found(memory, ann, query))[0] == "The roses need pruning"


@pytest.mark.meaning
@pytest.mark.parametrize(
    ("topic", "lost", "asks", "knows"),
    [
        (
            "taxes",
            "I understand nothing about taxes",
            "Who can help with my taxes?",
            "I'm an accountant, I file tax returns all day",
        ),
        (
            "налоги",
            "Я ничего не понимаю в налогах",
            "Кто поможет с налогами?",
            "Налоговую декларацию надо подать до мая, я бухгалтер",
        ),
        (
            "daně",
            "Daním vůbec nerozumím",
            "Kdo mi pomůže s daněmi?",
            "Jsem účetní, daňová přiznání dělám denně",
        ),
    ],
)
async def test_who_knows(memory, topic, lost, asks, knows):
    for who, text in (
        (bob, lost),
        (ann, asks),
        (cat, knows),
        (replace(bob, user_id="9"), "The roses need pruning"),
    ):
        await say(memory, who, text)
    best, *others = await memory.who_knows(ann, topic)
    assert (best.person, best.name, best.evidence[0].text) == (cat.person, "Catherine", knows)
    assert "telegram:9" not in [each.person for each in others]
    assert await memory.who_knows(ann, "volcanoes") == []
