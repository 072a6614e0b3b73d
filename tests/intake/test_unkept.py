"""What was not remembered stays out, and nothing else is lost."""

import asyncio

import pytest

from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.intake import admission
from memory_plugin.model import metrics
from memory_plugin.testing import FakeEmbedder
from tests.support.people import ago, ann, ann_dm, bob, found
from tests.support.scenes import eventually, run_script
from tests.support.stores import embedded_only

GAPS = {
    "opted out": (lambda m: m.controls.set_consent(ann, False), lambda m: m.controls.set_consent(ann, True)),
    "paused": (lambda m: m.controls.set_paused(ann, True), lambda m: m.controls.set_paused(ann, False)),
    "opted out, then erased": (lambda m: m.controls.set_paused(ann, False), lambda m: m.forget(ann)),
    "chat erased": (lambda m: m.controls.set_paused(ann, False), lambda m: m.erase.chat(ann.home)),
}


@pytest.mark.parametrize(("begin", "end"), GAPS.values(), ids=GAPS)
async def test_an_edit_does_not_bring_in_a_message_from_a_time_that_was_not_remembered(memory, begin, end):
    await begin(memory)
    await end(memory)
    late = await memory.record(ann, "zebra", message_id="1", sent_at=ago(seconds=5), edited_at=ago(seconds=0))
    assert not late.stored
    overtaking = await memory.record(
        ann, "okapi", message_id="2", sent_at=ago(seconds=-1), edited_at=ago(seconds=-2)
    )
    assert overtaking.stored


async def test_nor_one_from_before_an_opt_in(settings):
    async with Memory(settings.model_copy(update={"consent": "opt_in"}), embedder=FakeEmbedder()) as memory:
        await memory.controls.set_consent(ann, True)
        late = await memory.record(
            ann, "zebra", message_id="1", sent_at=ago(seconds=5), edited_at=ago(seconds=0)
        )
        assert not late.stored


async def test_one_bad_message_fails_alone(memory, monkeypatch):
    admit = admission.admit

    def admit_or_fail(tx, settings, agent, message):
        receipt = admit(tx, settings, agent, message)
        return 1 / 0 if message.text == "bad zebra" else receipt

    monkeypatch.setattr(admission, "admit", admit_or_fail)
    said = [(ann, "first zebra"), (bob, "bad zebra"), (ann_dm, "other zebra"), (ann, "last zebra")]
    results = await asyncio.gather(*(memory.record(*each) for each in said), return_exceptions=True)
    assert [isinstance(each, ZeroDivisionError) for each in results] == [False, True, False, False]
    assert sorted(await found(memory, bob, "zebra")) == ["first zebra", "last zebra"]


@embedded_only
async def test_a_commit_waits_for_the_disk(memory):
    assert (
        await memory.store.db.bare(
            lambda connection: connection.exec_driver_sql("PRAGMA synchronous").scalar()
        )
        == 2
    )


async def test_a_group_that_hides_its_past_shows_each_person_what_came_since_they_were_first_seen(memory):
    eve = PlatformIdentity.in_group("telegram", "5", "-100", "Eve")
    await memory.events.set_hides_history(ann, True)
    await memory.record(bob, "Hello", sent_at=ago(hours=3))
    await memory.record(ann, "My salary is 90k", sent_at=ago(hours=2))
    assert await found(memory, eve, "salary") == []
    await memory.record(eve, "What is the salary here?", sent_at=ago(hours=1))
    for setting, sees in (
        (None, [True, False]),
        (True, [True, True]),
        (False, [False, False]),
        (None, [True, False]),
    ):
        await memory.controls.set_history_open(ann, setting)
        assert ["My salary is 90k" in await found(memory, who, "salary") for who in (bob, eve)] == sees


def test_a_second_event_loop_gets_the_background_work(settings):
    memory = Memory(settings, embedder=FakeEmbedder())

    async def is_embedded():
        return not (await memory.stats()).unembedded

    async def record_and_wait(text):
        await memory.record(ann, text)
        await eventually(is_embedded)

    asyncio.run(memory.knowledge.add("The office opens at nine"))
    for text in ("zebra", "okapi"):
        asyncio.run(record_and_wait(text))
    asyncio.run(memory.close())


@pytest.mark.parametrize(("closes", "outcome"), [(True, "flushed"), (False, "memory.close()")])
async def test_after_a_fork_memory_works_or_names_the_fix(settings, closes, outcome):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor
        from memory_plugin.testing import FakeEmbedder
        memory = Memory(embedder=FakeEmbedder())
        await memory.record(ann, "before")
        await memory.flush()
        if {closes}:
            await memory.close()

        async def in_child():
            try:
                await memory.record(ann, "after")
                await asyncio.wait_for(memory.flush(), 20)
                print("flushed", flush=True)
            except SettingsError as error:
                print(error, flush=True)

        if not os.fork():
            ThreadPoolExecutor().submit(asyncio.run, in_child()).result()
            os._exit(0)
        os.wait()
        os._exit(0)  # the child shared this event loop's descriptors
    """
    assert outcome in await run_script(settings, source)


def test_a_logged_fault_has_its_stack_and_no_values(caplog):
    def inner(secret):
        raise ValueError(secret)

    try:
        inner("hunter" + "2")
    except ValueError as error:
        metrics.report_fault("Work", error)
    assert "in inner" in caplog.text
    assert "in test_a_logged_fault" in caplog.text
    assert "hunter" not in caplog.text


@pytest.mark.parametrize(
    "typed", ['["telegram:1", "xmtp:ab"]', "telegram:1,xmtp:ab", " telegram:1, xmtp:ab "]
)
def test_owners_may_be_a_json_list(monkeypatch, typed):
    monkeypatch.setenv("MEMORY_OWNERS", typed)
    assert Settings().owners == ("telegram:1", "xmtp:ab")
