"""A Bot API server on loopback, for one bot."""

import asyncio
import json
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiohttp import web

from aiogram_memory.testing.methods import METHODS
from aiogram_memory.testing.world import Json, Refusal, World

_ONLY_ON_REQUEST = {"chat_member", "message_reaction", "message_reaction_count"}
_UPLOAD_LIMIT = 50 * 1024 * 1024


@dataclass(frozen=True)
class Call:
    """One request of the bot. Values are as they travel: strings, with JSON in the nested ones."""

    method: str
    params: Json


class LoopbackBotAPI:
    """Serves a real `aiogram.Bot` over HTTP, and refuses what Telegram would refuse."""

    def __init__(
        self, *, bot_id: int = 4242, username: str = "memory_bot", privacy_mode: bool = False
    ) -> None:
        profile = {"id": bot_id, "is_bot": True, "first_name": "Bot", "username": username}
        self.world = World(bot={**profile, "can_read_all_group_messages": not privacy_mode})
        self.token = f"{bot_id}:loopback"
        self.calls: list[Call] = []
        self.polled = asyncio.Event()
        self._failures: defaultdict[str, deque[Refusal]] = defaultdict(deque)
        self._updates: deque[Json] = deque()
        self._last_update_id = 0
        self._allowed_updates: list[str] = []
        self._changed = asyncio.Condition()
        self._bots: list[Bot] = []
        app = web.Application(client_max_size=_UPLOAD_LIMIT)
        app.router.add_post("/bot{token}/{method}", self._serve)
        app.router.add_get(f"/file/bot{self.token}/{{path}}", self._serve_file)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        for bot in self._bots:
            await bot.session.close()
        await self._runner.cleanup()

    @property
    def url(self) -> str:
        host, port = self._runner.addresses[0]
        return f"http://{host}:{port}"

    def bot(self, **options: Any) -> Bot:
        """A bot that talks to this server. `options` go to `aiogram.Bot`."""
        session = AiohttpSession(api=TelegramAPIServer.from_base(self.url))
        self._bots.append(Bot(self.token, session=session, **options))
        return self._bots[-1]

    def fail(
        self,
        method: str,
        status: int = 500,
        description: str = "Failed",
        *,
        times: int = 1,
        **parameters: int,
    ) -> None:
        """Refuse the next calls of a method, as in `fail("sendMessage", 429, retry_after=1)`."""
        self._failures[method].extend(Refusal(status, description, **parameters) for _ in range(times))

    async def push(self, **update: Json) -> None:
        """Queue one update for `getUpdates`, as in `push(message={...})`."""
        self._last_update_id += 1
        async with self._changed:
            self._updates.append({"update_id": self._last_update_id, **update})
            self._changed.notify_all()

    async def confirmed(self) -> None:
        """Wait until the bot has confirmed every update that it subscribes to."""
        async with self._changed:
            await self._changed.wait_for(lambda: not self._updates)

    async def _serve(self, request: web.Request) -> web.Response:
        try:
            if request.match_info["token"] != self.token:
                raise Refusal(401, "Unauthorized")
            result = await self._answer(Call(request.match_info["method"], await _read_params(request)))
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.status)
        return web.json_response({"ok": True, "result": result})

    async def _serve_file(self, request: web.Request) -> web.Response:
        data = self.world.files.get(request.match_info["path"])
        return web.Response(status=404 if data is None else 200, body=data)

    async def _answer(self, call: Call) -> object:
        if call.method != "getUpdates":
            self.calls.append(call)
        if self._failures[call.method]:
            raise self._failures[call.method].popleft()
        if call.method == "getUpdates":
            return await self._get_updates(call.params)
        if call.method not in METHODS:
            raise Refusal(404, f"Not Found: the loopback Bot API does not implement {call.method}")
        return METHODS[call.method](self.world, call.params)

    async def _get_updates(self, params: Json) -> list[Json]:
        self.polled.set()
        if "allowed_updates" in params:
            self._allowed_updates = json.loads(params["allowed_updates"])
        offset = int(params.get("offset", 0))
        deadline = time.monotonic() + int(params.get("timeout", 0))
        async with self._changed:
            while True:
                self._updates = deque(
                    u for u in self._updates if u["update_id"] >= offset and self._wanted(u)
                )
                if not self._updates:
                    self._changed.notify_all()
                if self._updates or time.monotonic() >= deadline:
                    return list(self._updates)[: int(params.get("limit", 100))]
                with suppress(TimeoutError):
                    async with asyncio.timeout(deadline - time.monotonic()):
                        await self._changed.wait_for(lambda: self._updates)

    def _wanted(self, update: Json) -> bool:
        (kind,) = update.keys() - {"update_id"}
        return kind in self._allowed_updates if self._allowed_updates else kind not in _ONLY_ON_REQUEST


async def _read_params(request: web.Request) -> Json:
    form = await request.post()
    uploads = {
        f"attach://{name}": (part.filename, await asyncio.to_thread(part.file.read))
        for name, part in form.items()
        if isinstance(part, web.FileField)
    }
    return {name: uploads.get(value, value) for name, value in form.items() if isinstance(value, str)}
