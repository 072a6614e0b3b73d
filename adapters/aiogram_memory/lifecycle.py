"""Memory starts and drains with the dispatcher."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from aiogram import Bot, Dispatcher, Router

from aiogram_memory.accounts import Accounts
from aiogram_memory.menu import extend_menus
from aiogram_memory.replies import ReplyRecorder
from memory_plugin import Memory
from memory_plugin.model.errors import SettingsError, describe
from memory_plugin.model.tasks import TASK_TIMEOUT, TaskRunner, logger

TASKS_KEY = "memory_tasks"
# Under the ten seconds that Docker allows between SIGTERM and SIGKILL.
GRACE_SECONDS = 8.0


class Lifecycle:
    def __init__(
        self,
        memory: Memory,
        accounts: Accounts,
        replies: ReplyRecorder,
        tasks: TaskRunner,
        *,
        menu: bool,
    ) -> None:
        self._memory = memory
        self._accounts = accounts
        self._replies = replies
        self._tasks = tasks
        self._wants_menu = menu
        self._handling: set[asyncio.Future[None]] = set()
        self._hooks = Router(name="memory")

    def attach(self, dispatcher: Dispatcher) -> None:
        """Our shutdown hook sits on the last router, so it runs after all of the bot's own."""

        async def move_hooks_last() -> None:
            dispatcher.sub_routers.sort(key=lambda router: router is self._hooks)

        self._memory.before_close(self._wind_down)
        dispatcher.include_router(self._hooks)
        dispatcher.startup.register(move_hooks_last)
        dispatcher.startup.register(self._start)
        self._hooks.shutdown.register(self._drain)
        if self._wants_menu:
            self._hooks.startup.register(self._publish_menus)

    @contextmanager
    def handling_update(self) -> Iterator[asyncio.Future[None]]:
        done = asyncio.get_running_loop().create_future()
        self._handling.add(done)
        try:
            yield done
        finally:
            self._handling.discard(done)
            done.set_result(None)

    async def _start(self, bots: Sequence[Bot] = (), bot: Bot | None = None) -> None:
        try:
            await self._memory.open()
            for each in _given(bots, bot):
                self._replies.watch(each)
                await self._accounts.of(each)
        except SettingsError:
            await self._memory.close()
            raise
        except Exception as error:
            logger.error("Memory could not start, so the bot answers without it: %s", describe(error))

    async def _publish_menus(self, bots: Sequence[Bot] = (), bot: Bot | None = None) -> None:
        for each in _given(bots, bot):
            self._tasks.start("Adding commands to the menu", extend_menus(each, self._accounts.recognizer))

    async def _drain(self) -> None:
        """aiogram does not wait for running handlers, and their replies would go unrecorded."""
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                await asyncio.sleep(0)  # lets updates that were fetched last reach the middleware
                while self._handling:
                    await asyncio.wait(self._handling)
                await self._tasks.idle()
        if self._handling:
            logger.warning("Memory closes with %d handlers still running.", len(self._handling))
        self._replies.stop_watching()
        await self._tasks.cancel()
        await self._memory.close()

    async def _wind_down(self) -> None:
        """For an owner who closes memory themselves: a notice that outlived that would open it again."""
        await self._tasks.wind_down(TASK_TIMEOUT)


def _given(bots: Sequence[Bot], bot: Bot | None) -> Sequence[Bot]:
    """Polling passes every bot to its hooks; a webhook application passes one, or none."""
    return bots or ([bot] if bot else [])
