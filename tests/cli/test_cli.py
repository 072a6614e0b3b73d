import asyncio
import json
import os
import signal
import subprocess
import sys
from dataclasses import fields
from functools import partial

import httpx
import pytest
from typer.testing import CliRunner

from memory_plugin import Memory, PlatformIdentity, Stats
from memory_plugin.cli import app
from memory_plugin.testing.embedder import FakeEmbedder
from tests.history.exports import account, ann, bob, chat, climbers, said, saved, sent
from tests.support.model_server import ModelServer, Status
from tests.support.people import files_holding, found
from tests.support.stores import embedded_only

pytestmark = embedded_only

COMMAND = (sys.executable, "-m", "memory_plugin.cli")
AS_BOB = ("--person", "2", "--chat", "-1000000000500")


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def data_of(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture(autouse=True)
def fake_embedder(monkeypatch):
    monkeypatch.setattr("memory_plugin.memory.Memory", partial(Memory, embedder=FakeEmbedder()))


@pytest.fixture
def imported(tmp_path):
    assert "Imported 3 messages" in run("import", saved(tmp_path, climbers())).stdout


def test_help_imports_nothing_heavy():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "restore" in listing.stdout
    assert not [
        name for name in ("sqlalchemy", "numpy", "pydantic", "fastapi") if f" {name}\n" in listing.stderr
    ]


def test_looking_at_an_imported_chat(imported):
    stats = data_of("stats")
    assert (stats.keys(), stats["messages"], stats["unembedded"]) == (
        {each.name for each in fields(Stats)},
        3,
        0,
    )
    assert "held" in run("stats").stdout
    assert "telegram_-1000000000500   Climbers" in run("chats").stdout
    best = data_of("search", "flowerpot", *AS_BOB, "--explain")[0]
    assert (best["message_ids"], sum(best["parts"].values())) == (
        ["3"],
        pytest.approx(best["score"], abs=1e-3),
    )
    explained = run("context", "flowerpot", *AS_BOB, "--explain").stdout
    assert explained.startswith(data_of("context", "flowerpot", *AS_BOB)["formatted"])
    assert "message ids 3" in explained
    assert "flowerpot" not in run("search", "flowerpot", "--person", "telegram:2").stdout
    assert data_of("stats", "--agent", "sales")["messages"] == 0


def test_a_full_account_is_listed_and_then_chosen_from(tmp_path):
    path = saved(tmp_path, account(climbers(), chat(said(1, 2, "Hi"), kind="personal_chat", number=2)))
    listing = run("import", path, code=1)
    assert ("two people" in listing.stdout, "--chat" in listing.stderr) == (True, True)
    assert (
        data_of("import", path, "--chat", 500, "--no-vectors", "--timezone", "europe/berlin")["imported"] == 3
    )


def test_what_people_wrote_cannot_steer_the_terminal(tmp_path):
    run("import", saved(tmp_path, chat(said(1, 1, "Rope \x1b[2J[bold]x[/red]"), name="\x1b]0;x\x07[/b]")))
    output = run("search", "rope", *AS_BOB).stdout + run("chats").stdout
    assert ("\x1b" in output, "[bold]x[/red]" in output, "[/b]" in output) == (False, True, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("stats", "--data-dir", "nowhere"), "no store at"),
        (("import", "nothing.json"), "No such file"),
        (("import", "result.json", "--timezone", "Mars"), "no time zone"),
        (("search", "rope", "--person", "ann"), "telegram:123"),
        (("search", "rope", "--person", "1", "--chat", "-7"), "has no chat"),
        (("forget", "1"), "--yes"),
        (("forget", "1"), "2 items"),
        (("reset",), "3 items"),
        (("forget", "77", "--yes"), "Nothing was found"),
        (("forget", "@nobody", "--yes"), "no message from that username"),
        (("forget", "--item", "2", "--chat", "-7"), "alone"),
        (("messages", *AS_BOB, "--since", "01/02/2024"), "2026-05-01"),
        (("forget", "--item", "999"), "no item"),
        (("jobs", "run", "laundry"), "no such job"),
        (("learn",), "MEMORY_LLM_MODEL"),
        (("serve",), "MEMORY_API_TOKEN"),
        (("backup",), "MEMORY_BACKUP_URL"),
        (("export", "no/such/folder.json"), "cannot be written"),
        (("knowledge", "remove", "notes"), "no knowledge"),
        (("move",), "MEMORY_NEW_DATABASE_URL"),
    ],
)
def test_a_mistake_gets_a_sentence_and_changes_nothing(imported, arguments, cause):
    assert cause in run(*arguments, code=1).stderr
    assert data_of("stats")["messages"] == 3


def test_export_import_backup_restore_and_reindex_keep_the_context(imported):
    def context(*store):
        return run("context", "where is the key", *AS_BOB, *store).stdout

    expected = context()
    run("export", "out.json")
    run("import", "out.json", "--data-dir", "imported")
    run("restore", data_of("backup", "backups/")["backup"], "--data-dir", "restored")
    assert data_of("reindex") == {"items": 3}
    assert [context(), context("--data-dir", "imported"), context("--data-dir", "restored")] == [expected] * 3
    assert len(json.loads(run("export", "--person", "1").stdout)["messages"]) == 2


def test_forget_and_reset(imported):
    assert data_of("forget", "--item", data_of("search", "flowerpot", *AS_BOB)[0]["id"], "-y") == {
        "erased": 1
    }
    assert "Erased 1 item." in run("forget", "1", "--chat", ann.chat, input="y\n").stdout
    assert data_of("reset", "--yes") == {"erased": 1}
    assert data_of("import", "result.json")["skipped"] == {"erased": 3}


def with_memory(work):
    async def run_it():
        async with Memory(embedder=FakeEmbedder(), background=False) as memory:
            await work(memory)
            await memory.flush()

    asyncio.run(run_it())


def test_after_a_trial_with_another_bot_commands_reach_the_real_one_or_ask():
    async def two_bots(memory):
        trial, real = [await memory.for_account("telegram", bot) for bot in ("11", "22")]
        await trial.record(bob, "Testing")
        await real.record(bob, "Hello")
        await real.record(ann, "The rope is in locker 47")

    with_memory(two_bots)
    for command in (
        ("forget", "2", "-y"),
        ("reset", "-y"),
        ("knowledge", "add", "--text", "Hi"),
        ("export",),
    ):
        for env in ({}, {"MEMORY_AGENT_ID": "default"}):
            assert "default, telegram:22. Say which with --agent" in run(*command, code=1, env=env).stderr
    assert "telegram:22" in run("stats").stderr
    assert data_of("forget", "1", "-y") == {"erased": 1}
    assert "Still held by: default" in run("forget", "2", "-y", "--agent", "telegram:22").stderr


def test_the_log_facts_who_knows_a_digest_and_notes_by_username():
    cy = PlatformIdentity.in_group("telegram", "3", "-1000000000500", "Cy", username="CyTax")

    async def talk(memory):
        await memory.record(bob, "How do I file my taxes?", message_id="1", sent_at=sent(1))
        answer = "I am an accountant. File your taxes online before the end of April."
        await memory.record(cy, answer, message_id="2", reply_to="1", sent_at=sent(3000))
        await memory.remember(cy, "I do taxes for a living", category="expertise")

    with_memory(talk)
    assert [each["person"] for each in data_of("people", "@cytax")] == ["telegram:3"]
    assert "Bob" in run("people", "--chat", bob.chat).stdout
    assert [each["message_ids"] for each in data_of("messages", *AS_BOB, "--until", f"{sent(1500):%F}")] == [
        ["1"]
    ]
    assert "accountant" in run("messages", *AS_BOB, "--author", "@cytax").stdout
    assert data_of("messages", *AS_BOB, "--since", "3d") == []
    assert [each["kind"] for each in data_of("search", "taxes", *AS_BOB, "--kind", "FACT")] == ["fact"]
    assert "for a living" in run("facts", "--person", "@cytax", "--chat", bob.chat).stdout
    assert "for a living" not in run("facts", "--person", "2", "--about", "telegram:3").stdout
    assert "telegram:3" in run("who", "taxes", *AS_BOB).stdout
    assert "accountant" in run("digest", *AS_BOB).stdout
    note = data_of("notes", "add", "No ropes indoors", *AS_BOB)
    assert [each["id"] for each in data_of("notes", "list", *AS_BOB)] == [note["id"]]
    assert data_of("forget", "@CYTAX", "-y") == {"erased": 2}


def test_a_username_that_two_people_used_names_neither():
    async def namesakes(memory):
        for user_id in "12":
            await memory.record(PlatformIdentity.in_dm("telegram", user_id, username="ann"), "Hello")

    with_memory(namesakes)
    assert "telegram:1 and telegram:2" in run("forget", "@ann", "-y", code=1).stderr


def test_knowledge_from_a_file(tmp_path):
    (tmp_path / "faq.md").write_text("Refunds take thirty days.\r\n", encoding="utf-8-sig")
    run("knowledge", "add", "faq.md", "--all-agents")
    assert "Refunds take" in run("context", "refunds", "--person", "1", "--agent", "sales").stdout
    assert [each["text"] for each in data_of("knowledge", "list")] == ["Refunds take thirty days."]
    assert data_of("knowledge", "remove", "faq.md", "--all-agents") == {"erased": 1}


def test_encrypt(imported):
    run("encrypt", input="a passphrase\na passphrase\n")
    assert "encrypted" in run("stats", code=1).stderr
    assert data_of("stats", env={"MEMORY_ENCRYPTION_KEY": "a passphrase"})["messages"] == 3


def test_doctor(imported, tmp_path):
    assert {each["result"] for each in data_of("doctor")} == {"ok", "note"}
    assert "MEMORY_CONSENT" in run("doctor", code=1, env={"MEMORY_CONSENT": "maybe"}).stdout
    (tmp_path / "memory-data" / "memory.db").write_bytes(b"")
    assert [each["check"] for each in data_of("doctor", code=1) if each["result"] == "failed"] == ["store"]


async def test_history_goes_to_the_model_only_after_an_estimate_and_a_yes(tmp_path):
    async with ModelServer() as model:
        env = {f"MEMORY_{name.upper()}": str(value) for name, value in model.settings.items()}

        def with_model(*arguments, **options):
            return asyncio.to_thread(run, *arguments, env=env, **options)

        await with_model("import", saved(tmp_path, climbers()))
        await with_model("learn")
        await with_model("jobs", "run")
        assert "3 messages would go to" in (await with_model("learn", "--history", code=1)).stderr
        assert not model.calls
        assert "from 3 messages" in (await with_model("learn", "--history", "--yes")).stdout
        assert "maintenance" in (await with_model("jobs", "status")).stdout
        assert "answers" in (await with_model("doctor")).stdout
        model.script += [Status(401)] * 3
        await with_model("doctor", code=1)


@pytest.mark.slow
async def test_commands_work_while_the_bot_runs_but_for_restore(tmp_path):
    async def beside(*arguments):
        process = await asyncio.create_subprocess_exec(*COMMAND, *arguments, stderr=subprocess.PIPE)
        return (await process.communicate())[1].decode(), process.returncode

    async with Memory() as bot:
        await bot.record(bob, "Good morning")
        assert await bot.store.leadership.take()
        assert not await found(bot, bob, "flowerpot")
        assert (await beside("import", str(saved(tmp_path, climbers()))))[1] == 0
        assert "I keep it under the flowerpot" in await found(bot, bob, "flowerpot")
        assert (await beside("backup", "copy.db"))[1] == 0
        assert (await beside("forget", "telegram:1", "--yes"))[1] == 0
        assert not await found(bot, bob, "flowerpot")
        message, code = await beside("restore", "copy.db", "--yes")
        assert (code, "Stop the bot" in message) == (1, True)
        assert not files_holding(bot, "flowerpot")


@pytest.mark.slow
def test_serve_answers_on_loopback_and_stops_cleanly():
    environment = os.environ | {"MEMORY_API_TOKEN": "owners-token"}
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True, env=environment
    ) as server:
        try:
            address = server.stdout.readline().split()[2].rstrip(",")
            assert address.startswith("http://127.0.0.1:")
            assert httpx.get(f"{address}/health", trust_env=False, timeout=60).json()["status"] == "healthy"
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0
