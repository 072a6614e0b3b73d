"""The manual's Python examples run, a page's blocks in order, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from aiogram_memory.testing import LoopbackTelegram
from bot_example import answers
from memory_plugin import Memory, MemoryContext, Settings
from memory_plugin.providers import lazy_litellm
from tests.support.model_server import ModelServer
from tests.support.people import ann, bob

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_LOCAL_LINK = re.compile(r"\]\((?!https?:|#)([^)#]+)")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _PYTHON.search(page.read_text())], ids=lambda page: page.name
)
async def test_the_examples_run(page):
    await close_memories(await run_examples(page))


async def run_examples(page):
    namespace = {"__name__": "example"}
    for block in _PYTHON.findall(page.read_text()):
        code = compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(running := eval(code, namespace)):
            await running
    return namespace


async def close_memories(namespace):
    for value in list(namespace.values()):
        if isinstance(value, Memory):
            await value.close()


async def test_the_tutorials_bot_remembers(monkeypatch):
    async with ModelServer() as server:
        for name, value in server.settings.items():
            monkeypatch.setenv(f"MEMORY_{name.upper()}", value)
        async with LoopbackTelegram((await run_examples(ROOT / "docs/tutorial.md"))["dp"]) as telegram:
            ann = telegram.person("Ann")
            await ann.say("I'm vegetarian")
            assert "Hello." in (await ann.say("Suggest a dinner")).text
            await ann.say("/ask What do I eat?", telegram.group("Club"))
    in_dm, in_group = (str(call.body["messages"]) for call in server.calls_for(None)[1:])
    assert "vegetarian" in in_dm
    assert "vegetarian" not in in_group


async def test_the_recipes_and_the_example_let_a_model_use_the_tools(memory):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def for_pydantic_ai(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("search_memory", {"query": "rope"})])
        return ModelResponse([TextPart(messages[-1].parts[0].content)])

    async def for_litellm(request):
        last = (await request.json())["messages"][-1]
        function = {"name": "search_memory", "arguments": '{"query": "rope"}'}
        calls = {"tool_calls": [{"id": "1", "type": "function", "function": function}]}
        message = {"role": "assistant", **({"content": last["content"]} if last["role"] == "tool" else calls)}
        return web.json_response({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    lazy_litellm.load()  # which keeps it off the network
    recipes, app = await run_examples(ROOT / "docs/recipes.md"), web.Application()
    app.router.add_post("/chat/completions", for_litellm)
    await memory.record(ann, "The rope is in locker 47")
    asked = MemoryContext(bob, "Where is it?"), memory.tools(bob)
    async with TestServer(app) as server:
        model = {"model": "openai/any", "api_base": str(server.make_url("")), "api_key": "none"}
        settings = Settings(**{f"llm_{name}": value for name, value in model.items()})
        assert "locker 47" in await recipes["with_litellm"](*asked, **model)
        assert "locker 47" in await answers.answer(*asked, settings)
    assert "locker 47" in await recipes["with_pydantic_ai"](*asked, FunctionModel(for_pydantic_ai))
    await close_memories(recipes)


def test_the_example_bot_imports_public_names_only():
    public = r"(memory_plugin|aiogram_memory|xmtp_memory)(\.testing)?"
    for path in ROOT.glob("bot_example/**/*.py"):
        for module in re.findall(
            r"(?:from|import) ((?:memory_plugin|aiogram_memory|xmtp_memory)\S*)", path.read_text()
        ):
            assert re.fullmatch(public + r"|memory_plugin\.(inspector|server)", module), path.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    assert [link for link in _LOCAL_LINK.findall(page.read_text()) if not (page.parent / link).exists()] == []
