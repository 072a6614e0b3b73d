from datetime import UTC, datetime

import pytest

from memory_plugin.model.errors import InputError
from memory_plugin.model.items import Kind, Status
from tests.learning.scene import ANN, ANN_DM, BOB


async def test_a_fact_is_learnt_and_recalled_with_its_provenance(scene):
    message_id = await scene.learn(ANN, "fyi I keep bees", "Ann keeps bees", type="interest")
    (fact,) = await scene.stored()
    assert (fact.kind, fact.category, fact.subject) == (Kind.FACT, "interest", ANN.person)
    assert fact.message_ids == (message_id,)
    assert (fact.details["quote"], fact.details["provenance"]) == ("fyi I keep bees", "explicit")
    assert "Ann keeps bees" in (await scene.memory.context(ANN, "hobbies")).formatted


async def test_each_kind_of_memory(scene):
    await scene.learn(ANN, "demos are on Mondays", "Demos are on Mondays", type="group")
    await scene.learn(BOB, "I fixed the build for Ann", "Bob fixed the build for Ann", type="interaction")
    await scene.learn(BOB, "Ann speaks Greek", "Ann speaks Greek")
    await scene.learn(ANN_DM, "the launch is in May", "The launch is in May", type="group")
    kinds = [Kind.GROUP_MEMORY, Kind.INTERACTION_MEMORY, Kind.USER_MEMORY, Kind.DM_MEMORY]
    assert [item.kind for item in await scene.stored()] == kinds


async def test_one_thing_said_ten_ways_is_one_fact_with_ten_sources(scene):
    ways = [
        "audits smart contracts", "Audits smart contracts!", "is a smart contract auditor",
        "does smart contract audits", "really audits smart contracts", "works as a smart contract auditor",
        "is an auditor of smart contracts", "currently audits smart contracts", "is auditing smart contracts",
        "does audits of smart contracts",
    ]  # fmt: skip
    for way in ways:
        await scene.learn(ANN, f"me: {way}", f"Ann {way}")
    (fact,) = await scene.stored()
    assert len(fact.message_ids) == fact.details["evidence_count"] == 10
    assert fact.details["confidence"] > 0.95


@pytest.mark.parametrize(
    "pair",
    [
        ("has a son", "has a daughter"),
        ("likes tea", "does not like tea"),
        ("prefers tabs over spaces", "prefers spaces over tabs"),
        ("knows C++", "knows C#"),
        ("has 2 cats", "has 3 cats"),
        ("любит крепкий чай", "любит крепкий кофе"),
    ],
)
async def test_look_alikes_stay_apart(scene, pair):
    for text in pair:
        await scene.learn(ANN, f"me: {text}", f"Ann {text}")
    assert len(await scene.stored()) == 2


async def test_nothing_merges_across_chats_or_speakers(scene):
    await scene.learn(ANN, "I work at Acme", "Ann works at Acme")
    await scene.learn(ANN_DM, "I work at Acme", "Ann works at Acme")
    await scene.learn(BOB, "Ann works at Globex", "Ann works at Globex", type="employer")
    assert len(await scene.current()) == 3


async def change_jobs(scene, *employers):
    return [await scene.learn(ANN, f"I work at {each} now", f"Ann works at {each}") for each in employers]


async def test_only_the_last_job_is_current(scene):
    await change_jobs(scene, "Acme", "Globex", "Initech")
    acme, globex, initech = await scene.stored()
    assert (acme.superseded_at, globex.superseded_at, initech.superseded_at) == (globex.at, initech.at, None)
    await change_jobs(scene, "Acme")
    assert await scene.current() == ["Ann works at Acme"]


async def test_history_goes_by_when_it_was_said(scene):
    await change_jobs(scene, "Globex")
    await scene.say(ANN, "I work at Acme", sent_at=datetime(2020, 1, 1, tzinfo=UTC))
    await scene.memory.learn()
    assert await scene.current() == ["Ann works at Globex"]


@pytest.mark.parametrize(
    "text", ["Ann also works at Globex", "Ann worked at Globex", "Ann works at dawn", "Ann joined Discord"]
)
async def test_these_do_not_end_a_job(scene, text):
    await change_jobs(scene, "Acme")
    await scene.learn(ANN, text.replace("Ann", "I"), text)
    assert len(await scene.current()) == 2


async def test_an_edit_redoes_what_was_learnt(scene):
    _, second = await change_jobs(scene, "Acme", "Globex")
    await scene.say(
        ANN, "I paint murals", message_id=second, edited_at=datetime.fromtimestamp(scene.now, UTC)
    )
    await scene.memory.learn()
    assert await scene.current() == ["Ann works at Acme", "Ann: I paint murals"]


async def test_erasing_the_new_job_brings_back_the_old(scene):
    _, second = await change_jobs(scene, "Acme", "Globex")
    await scene.memory.erase.message(ANN, second)
    await scene.memory.learning.run_job("consolidate")
    assert await scene.current() == ["Ann works at Acme"]


@pytest.mark.meaning
async def test_the_facts_job_settles_what_no_model_has_compared(scene):
    await scene.learn(ANN, "I edit code in Vim", "Ann edits code in Vim")
    await scene.memory.remember(ANN, "I edit code in Helix")
    await scene.learn(ANN_DM, "I like green tea", "Ann likes green tea", replaces=[])
    await scene.learn(ANN_DM, "I like black tea", "Ann likes black tea", replaces=[])
    scene.server.answers["changes"] = {
        "changes": [{"pair": number, "relation": "replaced"} for number in range(9)]
    }
    assert await scene.memory.learning.run_job("facts") == {"revised": 1}
    assert await scene.current() == ["I edit code in Helix", "Ann likes green tea", "Ann likes black tea"]


@pytest.mark.meaning
async def test_the_facts_job_merges_paraphrases(scene):
    await scene.learn(ANN, "I am a Rust developer", "Ann is a Rust developer")
    await scene.learn(ANN, "I write Rust for a living", "Ann writes Rust for a living")
    scene.server.answers["changes"] = {"changes": [{"pair": 1, "relation": "same"}]}
    await scene.memory.learning.run_job("facts")
    assert [len(fact.message_ids) for fact in await scene.stored()] == [2]


async def test_forwards_and_spam_are_never_shown(scene):
    await scene.say(ANN, "I keep bees")
    await scene.say(ANN, "I won the lottery", secondhand=True)
    await scene.say(BOB, *["Buy cheap followers at my amazing shop today"] * 4, spam_exempt=False)
    await scene.memory.learn()
    (call,) = scene.server.calls
    assert "bees" in call.prompt and "lottery" not in call.prompt
    assert call.prompt.count("followers") == 4 - (await scene.memory.stats()).spam
    assert await scene.pending() == 0


async def test_a_sensitive_guess_waits_for_the_persons_word(scene):
    await scene.learn(ANN_DM, "I bought a crib", "Ann is pregnant", basis="guessed")
    assert len(await scene.stored(status=Status.UNCONFIRMED)) == 1
    assert "pregnant" not in (await scene.memory.context(ANN_DM, "am I pregnant")).formatted.lower()
    await scene.learn(ANN_DM, "I am pregnant", "Ann is pregnant")
    assert await scene.current() == ["Ann is pregnant"]


async def test_a_note_that_the_model_calls_a_repeat_is_more_evidence_unless_it_plainly_is_not(scene):
    known = "Ann is a Rust developer"
    await scene.learn(ANN, "I am a Rust developer", known, replaces=[])
    await scene.learn(ANN, "I write Rust for a living", "Ann writes Rust", replaces=[], repeats=[known])
    await scene.learn(ANN, "I keep bees", "Ann keeps bees", replaces=[], repeats=[known])
    assert [len(fact.message_ids) for fact in await scene.stored()] == [2, 1]


@pytest.mark.meaning
async def test_a_note_with_none_of_its_messages_words_must_mean_the_same(scene):
    await scene.learn(ANN, "я развожу пчёл на даче", "Ann keeps bees at her country house")
    await scene.learn(BOB, "my train is late", "Bob collects medieval manuscripts")
    await scene.learn(BOB, "I bought a crib", "Bob is pregnant")
    assert [note.text for note in await scene.stored(status=Status.UNCONFIRMED)] == ["Bob is pregnant"]
    assert await scene.current() == ["Ann keeps bees at her country house"]


async def test_an_owners_prompt_that_asks_for_no_replacements_gets_the_plain_chat_and_schema(
    served, tmp_path_factory
):
    (folder := tmp_path_factory.mktemp("prompts")).joinpath("notes.txt").write_text("Write notes as JSON.")
    await served.restart(prompts_dir=folder)
    await served.learn(ANN, "started at Acme", "Ann has started at Acme", type="employer")
    await served.learn(ANN, "ich bin jetzt bei Globex", "Ann ist bei Globex", type="employer")
    assert await served.current() == ["Ann ist bei Globex"]
    assert (
        "replaces" not in str(served.server.calls[-1].body) and "Known" not in served.server.calls[-1].prompt
    )


async def test_remember_needs_no_model(scene):
    await scene.restart(llm_model=None)
    for text in ("I live in Oslo", "I live in Oslo.", "I live in Lima"):
        await scene.memory.remember(ANN_DM, text)
    await scene.say(ANN, "I keep bees")
    await scene.memory.learn()
    await scene.tick(after=86_400)
    assert await scene.current() == ["I live in Lima"]
    assert (len(await scene.stored()), await scene.pending(), scene.server.calls) == (2, 1, [])


async def test_remember_names_what_is_wrong(scene):
    with pytest.raises(InputError, match="no text"):
        await scene.memory.remember(ANN, " ")
    with pytest.raises(InputError, match="category"):
        await scene.memory.remember(ANN, "I keep bees", category="bees")
    await scene.restart(consent="opt_in")
    with pytest.raises(InputError, match="not yet agreed"):
        await scene.memory.remember(ANN, "I keep bees")
