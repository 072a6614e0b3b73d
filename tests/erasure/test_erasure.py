import asyncio
import random
from datetime import timedelta

import pytest

from memory_plugin import Kind, Memory, PlatformIdentity
from memory_plugin.erasure import expiry
from memory_plugin.erasure.purge import compact
from memory_plugin.model.items import Refusal
from memory_plugin.model.limits import GRACE_AFTER_REMOVAL
from memory_plugin.storage import chats, deriving
from tests.support.people import ago, ann, ann_dm, ann_elsewhere, bob, files_holding, fill, found, shown
from tests.support.stores import embedded_only


async def derive(memory, text, cites, **fields):
    draft = deriving.Draft(**{"kind": Kind.FACT} | fields, text=text, cites=cites)
    return await memory.store.db.write(
        lambda tx: deriving.derive(tx, chats.by_id(tx, cites[0].chat_id), draft)
    )


async def said(memory, who, text, **options):
    receipt = await memory.record(who, text, **options)
    return next(hit.item for hit in await memory.search(who, text) if hit.item.id == receipt.item_id)


async def test_forgetting_here_leaves_other_chats_and_other_people(memory):
    for who, text in [
        (ann, "zebra here"),
        (ann_elsewhere, "zebra elsewhere"),
        (ann_dm, "zebra dm"),
        (bob, "zebra bob"),
    ]:
        await memory.record(who, text)
    assert await memory.forget(ann) == 1
    assert await found(memory, bob, "zebra") == ["zebra bob"]
    assert sorted(await found(memory, ann_dm, "zebra")) == ["zebra dm", "zebra elsewhere"]
    await memory.forget(ann, everywhere=True)
    assert await found(memory, ann_dm, "zebra") == []
    assert (await memory.stats()).messages == 1


async def test_no_copy_stays_in_any_file_however_the_pages_were_shuffled(memory):
    chance = random.Random(1)
    people = [PlatformIdentity.in_group("telegram", str(n), "-1", f"Name{n}qz") for n in range(6)]
    lines = [(n % 6, "1234567 " * chance.randrange(1, 90)) for n in chance.sample(range(6000), 900)]
    await asyncio.gather(*(memory.record(people[n], f"{pad} мет{n}ка", spam_exempt=True) for n, pad in lines))
    assert memory.settings.database_url or files_holding(memory, "мет0ка")
    for n, person in enumerate(people):
        await memory.forget(person)
        assert files_holding(memory, f"мет{n}ка") == files_holding(memory, f"Name{n}qz") == []


async def test_a_redelivery_does_not_bring_it_back_but_new_words_are_kept(memory):
    await memory.record(ann, "my secret", message_id="1")
    await memory.forget(ann)
    await memory.erase.message(ann, "5")
    for key in ("1", "5"):
        assert (await memory.record(ann, "my secret", message_id=key)).refusal is Refusal.ERASED
    assert (
        await memory.record(ann, "my secret, edited", message_id="1", edited_at=ago(seconds=0))
    ).stored is False
    assert (await memory.record(ann, "a fresh start", message_id="2")).stored


async def test_a_reply_still_being_written_is_not_stored_after_the_erasure(memory):
    await memory.record(ann, "I keep a tarantula", message_id="1")
    context = await memory.context(bob, "who keeps a tarantula?")
    await memory.record_reply(bob, "Let me think", message_id="2", context=context)
    await memory.forget(ann)
    assert not (await memory.record_reply(bob, "A tarantula, yes", context=context)).stored
    assert not (await memory.record_reply(bob, "A tarantula, yes", message_id="2", context=context)).stored
    assert not (await memory.record_reply(ann, "How lovely", answers="1")).stored
    assert (await memory.record(bob, "What did she say?", message_id="3", reply_to="1")).stored
    assert not (await memory.record_reply(bob, "That she keeps a tarantula", answers="3")).stored
    assert files_holding(memory, "tarantula") == []


async def test_what_was_derived_goes_and_its_other_sources_are_learnt_from_again(memory):
    hers, his = (
        await said(memory, ann, "The offsite is in Zagreb"),
        await said(memory, bob, "I booked the hotel"),
    )
    fact = await derive(memory, "Offsite booked in Zagreb", [hers, his])
    await derive(memory, "They plan a trip to Croatia", [fact], kind=Kind.SUMMARY)
    await memory.forget(ann)
    assert files_holding(memory, "Zagreb") == files_holding(memory, "Croatia") == []
    assert (await memory.stats()).pending == 1
    with pytest.raises(deriving.SourcesChangedError):
        await derive(memory, "Offsite booked in Zagreb", [his], shown=[hers])


async def test_an_item_cannot_be_derived_from_another_chat(memory):
    here, private = await said(memory, ann, "hello all"), await said(memory, ann_dm, "I am in debt")
    with pytest.raises(deriving.SourcesChangedError, match="readable"):
        await derive(memory, "Ann says hello", [here], shown=[private])


async def test_an_edit_drops_what_was_learnt_from_the_old_text(memory):
    await derive(memory, "Ann lives in Zagreb", [await said(memory, ann, "I live in Zagreb", message_id="1")])
    await memory.record(ann, "I live in Split", message_id="1", edited_at=ago(seconds=0))
    assert "Zagreb" not in await shown(memory, bob, "where does Ann live?")


async def test_expiry_retention_and_removal_erase_by_the_clock(settings):
    now = [ago(days=0).timestamp()]
    async with Memory(settings, clock=lambda: now[0], background=False) as memory:
        await memory.record(ann_dm, "brief words", expires_at=ago(minutes=-1))
        await memory.record(ann, "timed words")
        await memory.events.set_auto_delete(ann, timedelta(minutes=1), since=ago(minutes=1))
        await memory.record(ann_elsewhere, "ancient words", sent_at=ago(days=40))
        await memory.record(ann_elsewhere, "deserted words")
        await memory.controls.set_retention(ann_elsewhere, timedelta(days=30))
        assert len(await found(memory, ann_dm, "words")) == 3

        await memory.events.bot_removed(ann_elsewhere)
        now[0] += 120
        assert await found(memory, ann_dm, "words") == ["deserted words"]
        now[0] += GRACE_AFTER_REMOVAL.total_seconds()
        await expiry.apply_retention(memory.store)
        assert [files_holding(memory, word) for word in ("brief", "timed", "ancient", "deserted")] == [[]] * 4


@embedded_only
async def test_compacting_keeps_what_is_left(settings):
    async with Memory(settings, background=False) as memory:
        await memory.record(ann, "The meetup is in Lisbon")
        await fill(memory, bob, 10_500)
        await memory.forget(bob)
        before = sum(path.stat().st_size for path in settings.data_dir.iterdir())
        await compact(memory.store)
        assert sum(path.stat().st_size for path in settings.data_dir.iterdir()) < before / 2
        assert await found(memory, ann, "meetup") == ["The meetup is in Lisbon"]


async def test_a_group_keeps_its_memory_and_consents_when_it_moves(memory):
    ann_after, bob_after = (PlatformIdentity.in_group("telegram", user, "-1009") for user in "12")
    await memory.record(ann, "zebra before", message_id="1")
    await memory.controls.set_consent(bob, False)
    await memory.record(ann_after, "zebra just after", message_id="1")
    for _ in range(2):
        await memory.events.moved(ann, ann_after)
    assert (await memory.record(ann, "zebra before", message_id="1")).refusal is Refusal.REPEAT
    assert (await memory.record(bob_after, "zebra of bob")).refusal is Refusal.OPTED_OUT
    assert sorted(await found(memory, bob_after, "zebra")) == ["zebra before", "zebra just after"]


async def test_erasing_a_chat_takes_the_messages_that_are_still_queued(memory):
    await memory.record(ann, "first")
    queued = [asyncio.create_task(memory.record(ann, f"zebra {n}", spam_exempt=True)) for n in range(400)]
    await asyncio.sleep(0)
    assert await memory.erase.chat(ann.home) == 401
    assert all(receipt.stored for receipt in await asyncio.gather(*queued))
    assert (await memory.stats()).messages == 0


async def test_an_agent_cannot_erase_another_agents_item(memory):
    receipt = await memory.record(ann, "zebra")
    assert await memory.agent("other").erase.item(receipt.item_id) == 0
    assert await memory.erase.item(receipt.item_id) == 1


async def test_a_count_tells_what_would_go_and_erases_nothing(memory):
    await memory.record(ann, "old", sent_at=ago(days=9))
    for who in (ann, bob, ann_dm):
        await memory.record(who, "new")
    erase = memory.erase
    assert (await erase.count_person(ann), await erase.count_person_everywhere(ann.person)) == (2, 3)
    assert (
        await erase.count_chat(ann.home),
        await erase.count_chat(ann.home, older_than=timedelta(days=3)),
    ) == (3, 1)
    assert await erase.count_agent() == (await memory.stats()).messages == 4
