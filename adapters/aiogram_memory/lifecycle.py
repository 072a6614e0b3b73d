"""Memory starts and drains with the dispatcher."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from aiogram import Bot, Dispatcher, Router

from aiogram_memory import handler_flags
from aiogram_memory.menu import extend_menus
from aiogram_memory.middleware import Middleware
from memory_plugin import SettingsError

TASKS_KEY = "memory_tasks"
# Under the ten seconds that Docker allows between SIGTERM and SIGKILL.
GRACE_SECONDS = 8.0


def attach_lifecycle(dispatcher: Dispatcher, middleware: Middleware, *, menu: bool) -> None:
    """Our shutdown hook sits on the last router, so it runs after all of the bot's own."""
    adapter, hooks = middleware.adapter, dispatcher.include_router(Router(name="memory"))

    @dispatcher.startup()
    async def start(bots: Sequence[Bot] = (), bot: Bot | None = None) -> None:
        dispatcher.sub_routers.sort(key=lambda router: router is hooks)
        handler_flags.check(dispatcher)
        try:
            await adapter.open(*(str(each.id) for each in _given(bots, bot)))
        except SettingsError:
            await adapter.memory.close()
            raise
        for each in _given(bots, bot):
            middleware.watch(each)

    @hooks.startup()
    async def publish_menus(bots: Sequence[Bot] = (), bot: Bot | None = None) -> None:
        for each in _given(bots, bot) if menu else ():
            adapter.tasks.start("Adding commands to the menu", extend_menus(each, adapter.commands))

    @hooks.shutdown()
    async def drain() -> None:
        """aiogram does not wait for running handlers, and their replies would go unrecorded."""
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                await asyncio.sleep(0)  # lets updates that were fetched last reach the middleware
                while middleware.running:
                    await asyncio.wait(middleware.running)
                await adapter.tasks.idle()
        if running := len(middleware.running):
            logging.getLogger("memory_plugin").warning(
                "Memory closes with %d handlers still running.", running
            )
        middleware.replies.stop_watching()
        await adapter.tasks.cancel()
        await adapter.memory.close()


def _given(bots: Sequence[Bot], bot: Bot | None) -> Sequence[Bot]:
    """Polling passes every bot to its hooks; a webhook application passes one, or none."""
    return bots or ([bot] if bot else [])
