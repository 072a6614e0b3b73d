"""An OpenAI-style chat server on loopback that answers from a script, for tests through real litellm.

async with ModelServer() as server:
    settings = Settings(data_dir=folder, **server.settings)
    server.script += [Status(429), "not JSON"]  # used up first, one entry for each call
    server.answers["notes"] = lambda call: {"notes": []}  # then by the schema's name
"""

import asyncio
import json
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from memory_plugin.testing import model

note, echoing_answers = model.Line.note, model.echoing_answers


class Status(NamedTuple):
    code: int
    retry_after: int | None = None
    message: str | None = None


class Truncated(NamedTuple):
    text: str


class Raw(NamedTuple):
    """Fields that replace those of the whole response."""

    fields: dict


@dataclass(frozen=True)
class Call(model.Call):
    body: dict
    authorization: str | None


class ModelServer(model.ScriptedModel):
    """An answer may also be a `Status`, `Truncated` or `Raw`."""

    @property
    def settings(self):
        return {"llm_model": "openai/scripted", "llm_api_base": self.url, "llm_api_key": "test-key"}

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _transcribe(self, request):
        form = await request.post()
        return web.json_response({"text": f"{form['model']} heard {form['file'].filename}"})

    async def _complete(self, request):
        body = await request.json()
        task = body.get("response_format", {}).get("json_schema", {}).get("name")
        answer = await self.answer(
            call := Call(task, body["messages"], body, request.headers.get("Authorization"))
        )
        if isinstance(answer, Status):
            # Real providers quote the request in their errors, which must not reach our logs.
            headers = {"Retry-After": str(answer.retry_after)} if answer.retry_after else {}
            return web.json_response(
                {"error": {"message": answer.message or call.prompt}}, status=answer.code, headers=headers
            )
        cut = isinstance(answer, Truncated)
        text = answer.text if cut else answer if isinstance(answer, str) else json.dumps(answer)
        sent, written = len(json.dumps(call.body["messages"], ensure_ascii=False)) // 4, len(text) // 4
        choice = {"role": "assistant", "content": text}
        return web.json_response(
            {
                "id": "scripted",
                "object": "chat.completion",
                "created": 0,
                "model": call.body["model"],
                "choices": [{"index": 0, "message": choice, "finish_reason": "length" if cut else "stop"}],
                "usage": {
                    "prompt_tokens": sent,
                    "completion_tokens": written,
                    "total_tokens": sent + written,
                },
            }
            | (answer.fields if isinstance(answer, Raw) else {})
        )


async def hang(call):
    """An answer that never comes."""
    await asyncio.Event().wait()
