"""Through real litellm, against servers on loopback."""

import json
import os
import subprocess
import sys

import pytest

from memory_plugin.model.items import Learning
from memory_plugin.storage import writing
from tests.learning.scene import ANN, assert_learnt_once, numbered
from tests.support.model_server import Raw, Status, Truncated, echoing_answers, hang

ECHO = echoing_answers()["notes"]


FAULTS = {
    "429": Status(429),
    "500": Status(500),
    "401": Status(401),
    "prose": "Sure! Ann built a gadget0.",
    "cut off": Truncated('{"notes": []}'),
    "invalid": '{"notes": [{"quote": }',
    "wrong shape": {"facts": ["gadget0"]},
    "time-out": hang,
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_shows_and_leaves_the_batch_pending(served, caplog, fault):
    await served.restart(llm_timeout=0.3 if fault == "time-out" else 60)
    await served.say(ANN, *numbered(3))
    served.server.script.append(FAULTS[fault])
    await served.memory.learn()
    stats = await served.memory.stats()
    assert (stats.pending, stats.llm_calls, stats.llm_faults) == (3, 1, 1)
    assert "Learning failed" in caplog.text
    assert "gadget" not in caplog.text + stats.last_llm_fault and "test-key" not in caplog.text
    await served.restart()
    await served.memory.learn()
    await assert_learnt_once(served, numbered(3))


async def test_a_providers_retry_after_is_kept(served):
    await served.say(ANN, *numbered(1))
    served.server.script.append(Status(429, retry_after=300))
    for wait, pending in ((0, 1), (299, 1), (2, 0)):
        served.now += wait
        await served.memory.learn()
        assert await served.pending() == pending


async def test_tokens_and_cost_are_counted(served):
    await served.restart(llm_model="openai/gpt-4o-mini")
    await served.say(ANN, *numbered(2))
    await served.memory.learn()
    stats = await served.memory.stats()
    assert stats.llm_tokens > 500 and 0 < stats.llm_cost < 0.01


async def test_a_provider_that_refuses_schemas(served):
    served.server.script += [Status(400, message="response_format json_schema is unavailable"), ECHO, ECHO]
    for text in numbered(2):
        await served.say(ANN, text)
        await served.memory.learn()
    assert [call.task for call in served.server.calls] == ["notes", None, None]
    await assert_learnt_once(served, numbered(2))


async def test_an_owner_replaces_a_prompt(served, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")
    (folder / "notes.txt").write_bytes("\ufeffOnly {recipes}.\r\n".encode())
    await served.restart(prompts_dir=folder, llm_api_key=None)
    await served.say(ANN, *numbered(1))
    await served.memory.learn()
    assert served.server.calls[0].body["messages"][0]["content"] == "Only {recipes}."

    (folder / "notes.txt").write_text("Only recipes.", encoding="utf-16")
    await served.say(ANN, *numbered(1, start=1))
    await served.memory.learn()
    assert "save it as UTF-8" in (await served.memory.stats()).last_llm_fault


async def test_held_history_reaches_no_model_until_it_is_released(served):
    await served.restart(llm_model="openai/gpt-4o-mini")
    ids = [(await served.memory.record(ANN, text, spam_exempt=True)).item_id for text in numbered(150)]
    await served.memory.store.db.write(writing.set_learning, ids, Learning.HELD)
    await served.say(ANN, "I keep bees")
    await served.memory.learn()
    for job in ("consolidate", "profiles", "cross-group"):
        await served.memory.learning.run_job(job)
    assert ["gadget" in call.prompt for call in served.server.calls] == [False]

    estimate = await served.memory.learning.estimate_held()
    assert await served.memory.learning.release_held(ANN.chat) == estimate.messages == 150
    await served.memory.learn()
    await served.memory.learning.run_job("profiles")
    stats = await served.memory.stats()
    assert stats.pending == 0
    assert estimate.calls == pytest.approx(stats.llm_calls, rel=0.5)
    assert estimate.cost == pytest.approx(stats.llm_cost, rel=1)


def choice(reason, **message):
    return Raw(
        {"choices": [{"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}]}
    )


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Status(402), "no credit"),
        (Status(400, message="Your credit balance is too low to access the Anthropic API."), "no credit"),
        (Status(429, message="insufficient_quota"), "no credit"),
        (Status(400, message="content_policy_violation: rejected by our safety system"), "safety filter"),
        (choice("content_filter", content=None), "safety filter"),
        (choice("stop", content=None, refusal="I cannot help with that."), "safety filter"),
        (Raw({"choices": []}), "safety filter"),
    ],
)
async def test_each_fault_gets_its_own_advice(served, answer, advice):
    served.server.script.append(answer)
    await served.say(ANN, *numbered(1))
    await served.memory.learn()
    assert advice in (await served.memory.stats()).last_llm_fault


async def sent(served, **settings):
    await served.restart(**settings)
    await served.memory.learning.check_model()
    body = served.server.calls[-1].body
    return body | {"cap": body.get("max_completion_tokens") or body.get("max_tokens")}


async def test_what_is_sent_suits_the_model(served):
    plain, thinking = [await sent(served, llm_model=f"openai/{name}") for name in ("gpt-4o-mini", "o3")]
    assert (plain["cap"], plain["temperature"]) == (8000, 0)
    assert thinking["cap"] == 32_000 and not {"temperature", "reasoning_effort"} & thinking.keys()
    assert "temperature" not in await sent(served, llm_model="openai/gemini-3-flash")
    chosen = await sent(
        served, llm_model="openai/o3", llm_options={"reasoning_effort": "low", "max_tokens": 99}
    )
    assert (chosen["cap"], chosen["reasoning_effort"]) == (99, "low")


async def test_a_providers_key_is_read_from_dotenv_and_nothing_else_is(served, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    (tmp_path / ".env").write_bytes("\ufeffOPENAI_API_KEY=from-file\r\nBOT_TOKEN=1:a\r\n".encode())
    await sent(served, llm_api_key=None)
    assert served.server.calls[-1].authorization == "Bearer from-file"
    assert "BOT_TOKEN" not in os.environ


# It runs in a process of its own, since litellm fetches on import and on its first call.
WATCHED = """
import asyncio, json, sys
from aiohttp import web
from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.testing import FakeEmbedder

NOTES = '{"notes": []}'
ANSWER = {
    "id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn", "done": True,
    "content": [{"type": "text", "text": NOTES}], "message": {"role": "assistant", "content": NOTES},
    "candidates": [{"content": {"parts": [{"text": NOTES}]}, "finishReason": "STOP"}],
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": NOTES}}],
    "usage": {"input_tokens": 1, "output_tokens": 1}, "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2},
}
elsewhere, bodies, pending = [], [], []

async def answer(request):
    bodies.append(await request.json())
    return web.json_response(ANSWER)

async def main():
    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    ours = runner.addresses[0]

    def watch(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo"):
            address = arguments[1] if event == "socket.connect" else arguments[:2]
            if tuple(address[:2]) != ours:
                elsewhere.append(str(address))
                raise OSError("stopped before it left")

    sys.addaudithook(watch)
    for number, model in enumerate(sys.argv[1:]):
        settings = Settings(data_dir=str(number), llm_model=model, llm_api_base="http://%s:%d" % ours, llm_api_key="k")
        async with Memory(settings, embedder=FakeEmbedder(), background=False) as memory:
            await memory.record(PlatformIdentity.in_dm("telegram", "1"), "I keep bees")
            await memory.learn()
            pending.append((await memory.stats()).pending)
    await asyncio.sleep(0.5)  # litellm logs a call after it has returned
    await runner.cleanup()
    print(json.dumps([elsewhere, bodies, pending]))

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.timeout(120)
def test_no_connection_goes_anywhere_but_the_configured_model():
    models = [
        "anthropic/claude-sonnet-4-5",
        "gemini/gemini-2.5-flash",
        "ollama_chat/llama3.2",
        "openai/local",
    ]
    clean = {
        name: value
        for name, value in os.environ.items()
        if "LITELLM" not in name and "proxy" not in name.lower()
    }
    run = subprocess.run([sys.executable, "-c", WATCHED, *models], capture_output=True, check=True, env=clean)
    elsewhere, bodies, pending = json.loads(run.stdout)
    assert (elsewhere, pending) == ([], [0] * len(models))
    assert [body["options"]["num_ctx"] for body in bodies if "options" in body] == [16_384]
    assert ["temperature" in body["generationConfig"] for body in bodies if "contents" in body] == [False]
