"""Which of the bot's replies go with what was erased."""

import asyncio

import pytest

from memory_plugin import Memory, MemoryContext, PlatformIdentity
from memory_plugin.history.backups import back_up
from memory_plugin.history.restoring import restore
from tests.support.people import ago, ann, bob, files_holding
from tests.support.stores import embedded_only

cy = PlatformIdentity.in_group("telegram", "3", "-100", "Cy")


async def answer(memory, who, question, reply, **options):
    key = str((await memory.stats()).messages + 100)
    await memory.record(who, question, message_id=key, spam_exempt=True)
    context = await memory.context(who, question, message_id=key, **options)
    assert (await memory.record_reply(who, reply, message_id=f"r{key}", answers=key, context=context)).stored
    return context


async def replies(memory):
    return [item.text for item in await memory.messages(bob) if item.kind == "reply"]


@pytest.mark.parametrize("reply", ["Ann is pregnant.", "Sí, espera un bebé.", "Yes.", "P R E G N A N T"])
async def test_a_person_takes_every_reply_that_was_shown_their_words(memory, reply):
    await answer(memory, bob, "What time is it?", "Noon.")
    await memory.record(ann, "I'm pregnant")
    await answer(memory, bob, "Is Ann pregnant?", reply)
    await memory.forget(ann, everywhere=True)
    assert await replies(memory) == ["Noon."]


@pytest.mark.parametrize(
    "greeting", ["Good morning", "good morning everyone!", "Доброе утро!", "Hyvää huomenta", "👋"]
)
async def test_small_talk_takes_no_answers_to_others(memory, greeting):
    await answer(memory, ann, greeting, "Good morning to you!")
    await answer(memory, bob, "Good morning! Capital of Peru?", "Good morning! It is Lima.")
    await memory.forget(ann)
    assert await replies(memory) == ["Good morning! It is Lima."]


@pytest.mark.parametrize(
    "secret", ["I'm gay", "yes", "Я беременна", "Good morning, I quit", "hunter2", "Thanks, HIV+"]
)
async def test_a_short_secret_is_no_small_talk(memory, secret):
    await memory.record(ann, secret)
    await answer(memory, bob, "Any news?", "Quite something.")
    await memory.forget(ann)
    assert await replies(memory) == []


@pytest.mark.parametrize("read", ["search", "messages", "tool", "who_knows"])
async def test_any_read_counts_as_a_source(memory, read):
    await memory.record(ann, "I breed rare tarantulas for a living")
    await memory.flush()
    await {
        "search": lambda: memory.search(bob, "tarantulas"),
        "messages": lambda: memory.messages(bob),
        "tool": lambda: memory.tools(bob).call("search_memory", {"query": "tarantulas"}),
        "who_knows": lambda: memory.who_knows(bob, "tarantulas"),
    }[read]()
    assert (await memory.record_reply(bob, "Somebody has big spiders.")).stored
    await memory.forget(ann)
    assert files_holding(memory, "spiders") == await replies(memory) == []


@pytest.mark.meaning
async def test_one_message_takes_the_replies_that_matched_or_resemble_it_and_no_others(memory):
    await memory.record(ann, "I am pregnant, the baby is due in May", message_id="1")
    await memory.flush()
    await answer(memory, bob, "What is 17 times 3?", "That makes 51.")
    await answer(memory, bob, "Capital of Peru?", "Lima. By the way, Энн беременна и скоро родит ребёнка!")
    await answer(memory, bob, "Is Ann pregnant?", "Yes.")
    await answer(memory, bob, "Translate 'table' into French", "Une table.")
    await memory.erase.message(ann, "1")
    assert await replies(memory) == ["That makes 51.", "Une table."]


@pytest.mark.meaning
async def test_what_came_second_hand_goes_only_where_it_was_repeated(memory):
    await memory.record(ann, "I am pregnant, the baby is due in May")
    await answer(memory, bob, "Any news?", "A little one is on the way.")
    for question, reply in [
        ("Capital of Peru?", "Lima. Ann's baby is due soon!"),
        ("17 times 3?", "That makes 51."),
    ]:
        context = await memory.context(cy, question, recent_limit=1, budget=10_000)
        only_replies = MemoryContext(cy, question, items=tuple(i for i in context.items if i.kind == "reply"))
        assert only_replies.items
        await memory.record_reply(cy, reply, context=only_replies)
    await memory.forget(ann)
    assert await replies(memory) == ["That makes 51."]


async def test_an_erasure_does_not_run_down_a_chat_of_like_replies(memory):
    await memory.record(ann, "My tarantula escaped", message_id="1")
    for _ in range(20):
        window = await memory.recall.messages(memory.reader(bob), limit=3)
        await memory.record_reply(
            bob, "Noted, thank you.", context=MemoryContext(bob, "", items=tuple(window))
        )
    await memory.forget(ann)
    assert len(await replies(memory)) == 17


async def test_a_queue_worker_may_be_answering_any_message_that_waits(memory):
    await memory.record(ann, "My tarantula escaped")
    for key, question in (("1", "Whose tarantula escaped?"), ("2", "Capital of Peru?")):
        await memory.record(bob, question, message_id=key)
        await memory.context(bob, question, message_id=key, recent_limit=0)
    await memory.record_reply(bob, "Hers did.")
    await memory.record_reply(bob, "Lima.", answers="2")
    await memory.forget(ann)
    assert await replies(memory) == ["Lima."]


@embedded_only
async def test_a_password_that_is_edited_out_leaves_the_replies_and_no_restore_brings_it_back(
    memory, tmp_path
):
    await memory.record(ann, "Log me in, the password is hunter2", message_id="1")
    await memory.record_reply(ann, "Trying hunter2 now", answers="1")
    await memory.record_reply(ann, "You are logged in", answers="1")
    backup = await back_up(memory.store, str(tmp_path / "copy.db"))
    await memory.record(ann, "Log me in", message_id="1", edited_at=ago(seconds=0))
    await memory.flush()
    assert await replies(memory) == ["You are logged in"]
    assert files_holding(memory, "hunter2") == []
    await memory.close()
    await asyncio.to_thread(restore, memory.settings, backup)
    assert files_holding(memory, "hunter2") == []


async def test_a_reply_that_is_being_written_loses_to_an_edit_that_takes_its_words_out(memory):
    await memory.record(ann, "The password is hunter2", message_id="1")
    context = await memory.context(ann, "The password is hunter2", message_id="1")
    await memory.record(ann, "The password is secret", message_id="1", edited_at=ago(seconds=0))
    assert not (await memory.record_reply(ann, "Trying hunter2", answers="1", context=context)).stored
    assert (await memory.record_reply(ann, "Trying it", answers="1", context=context)).stored


@pytest.mark.meaning
async def test_a_corrected_typo_takes_no_reply(memory):
    await memory.record(ann, "Suggest a vegetarain dinner", message_id="1")
    await memory.record_reply(ann, "A vegetarian curry.", answers="1")
    await memory.record(ann, "Suggest a vegetarian dinner", message_id="1", edited_at=ago(seconds=0))
    await memory.flush()
    assert await replies(memory) == ["A vegetarian curry."]


async def test_with_no_embedder_a_reply_that_might_repeat_an_item_goes(settings):
    async with Memory(
        settings.model_copy(update={"embedder": "onnx:/nowhere/at/all"}), background=False
    ) as memory:
        await memory.record(ann, "I am pregnant", message_id="1")
        await answer(memory, bob, "Capital of Peru?", "Lima. Энн ждёт ребёнка.")
        await memory.erase.message(ann, "1")
        assert await replies(memory) == []
