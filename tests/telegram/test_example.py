"""The example bot, its tour and its prompt."""

import subprocess
import sys

import pytest

from aiogram_memory.testing import LoopbackTelegram
from bot_example.bot import build_dispatcher
from bot_example.demo.prompt import Prompt
from bot_example.demo.stage import Stage
from memory_plugin import Memory, Settings
from tests.support.model_server import ModelServer, Status


def run_example():
    command = [sys.executable, "-m", "bot_example"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def test_with_no_terminal_the_tour_plays_and_shows_what_it_claims():
    result = run_example()

    assert result.returncode == 0, result.stderr
    assert "ERROR" not in result.stderr
    for line in (
        "No model is configured",
        "[Hiking Club] Bot: I remember that Ann said: “Saturday's hike starts at the old mill",
        "Is the telescope in that handler's context? No.",
        "And in this one? Yes.",
        "[Garden] Bot: I remember that Cat said: “I hid the spare key",
        "Is March in that handler's context? No.",
    ):
        assert line in result.stdout
    assert "\n0 messages are indexed in Chroma" not in result.stdout


def test_a_malformed_token_in_a_dotenv_file_is_named(tmp_path):
    (tmp_path / ".env").write_text("BOT_TOKEN=not a token\r\n", encoding="utf-8-sig")

    result = run_example()

    assert (result.returncode, result.stderr.splitlines()[-1][:30]) == (1, "BOT_TOKEN is not a valid token")


async def test_the_prompt_speaks_as_anyone_runs_commands_and_presses_buttons(memory, capsys):
    dispatcher = build_dispatcher(memory)
    async with LoopbackTelegram(dispatcher) as telegram:
        stage = Stage(telegram)
        dispatcher.message.middleware(stage.note_context)
        prompt = Prompt(stage)

        async def typing(*lines):
            capsys.readouterr()
            for line in lines:
                await prompt.handle(line)
            return capsys.readouterr().out

        await typing(":as Zoë", ":in Book Club", "We read [bold]Dune[/bold] next")
        shown = await typing(":as Yuri", "@memory_bot what do we read next?")
        assert "Zoë said: “We read [bold]Dune[/bold] next”" in shown
        assert "memory_context" in shown
        assert "Only the admins" in await typing("/memory reset")
        assert "[1] Yes, erase" in await typing(":as zoë", "/memory reset")
        assert "Forgotten" in await typing(":1")
        assert "Dune" not in await typing("@memory_bot what do we read next?")
        await typing("/memory remember I play chess")
        assert "I remember: “I play chess”" in await typing("@memory_bot what do I play?")
        assert "I remember nothing" in await typing("@memory_bot is it raining?")
        assert "no such button" in await typing(":99")
        assert "someone else's DM" in await typing(":dm", "/memory", ":as Yuri", ":1")
        assert ":as NAME" in await typing(":what")


@pytest.mark.parametrize("model_works", [True, False])
async def test_with_a_model_the_context_reaches_it_and_its_failure_is_survived(
    settings, model_works, faults_expected
):
    async with ModelServer() as server:
        memory = Memory(Settings(data_dir=settings.data_dir, **server.settings), background=False)
        server.script += ["Tofu, of course."] if model_works else [Status(401)]
        async with LoopbackTelegram(build_dispatcher(memory)) as telegram:
            ann, club = telegram.person("Ann"), telegram.group("Club")
            await ann.say("My cat is Tofu", club)
            exchange = await ann.say("@memory_bot who is my cat?", club)

    system, question = server.calls[0].body["messages"]
    assert "Ann: My cat is Tofu" in system["content"]
    assert question == {"role": "user", "content": "@memory_bot who is my cat?"}
    assert exchange.text == (
        "Tofu, of course." if model_works else "I remember that Ann said: “My cat is Tofu”"
    )
