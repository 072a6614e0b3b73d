"""The one line: wires memory into a dispatcher."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from aiogram import Dispatcher

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import EVERYDAY_VENUES, Venue
from aiogram_memory.commands import CommandMiddleware
from aiogram_memory.context import ContextMiddleware
from aiogram_memory.garbage import shorten_collections
from aiogram_memory.lifecycle import SIDE_WORK_KEY, Lifecycle
from aiogram_memory.notices import Notices
from aiogram_memory.recording import RecordingMiddleware
from aiogram_memory.replies import ReplyRecorder
from aiogram_memory.subscriptions import subscribe
from aiogram_memory.turn import EVERYDAY_UPDATES
from memory_plugin import Memory, SettingsError
from memory_plugin.commands import CommandNames
from memory_plugin.side_work import SideWork

_OPTIONAL_VENUES = (Venue.CHANNEL, Venue.CHANNEL_DM, Venue.BUSINESS)


def setup_memory(
    dispatcher: Dispatcher,
    memory: Memory | None = None,
    *,
    commands: CommandNames | None = CommandNames(),  # noqa: B008 (frozen)
    command_filter: Callable[..., Any] | None = None,
    menu: bool = False,
    also_remember: Iterable[Literal["channel", "channel_dm", "business"]] = (),
) -> Memory:
    """Remember every update, and give `memory_context` to each handler that names it.

    `commands` renames the commands, or with None switches them off. `command_filter` is any aiogram
    filter; what it rejects goes on to your handlers. `menu` adds the commands to Telegram's menu.
    `also_remember` names the kinds of chat to remember besides DMs and groups.
    """
    if not isinstance(dispatcher, Dispatcher):
        raise SettingsError(f"setup_memory takes the Dispatcher, not a {type(dispatcher).__name__}.")
    if dispatcher.get(SIDE_WORK_KEY):
        raise SettingsError("setup_memory was already called for this dispatcher; keep one of the calls.")
    venues = EVERYDAY_VENUES | _checked_venues(also_remember)
    memory = memory or Memory()
    accounts = Accounts(memory, commands or CommandNames(None, None, None))
    side_work = dispatcher[SIDE_WORK_KEY] = SideWork()
    replies = ReplyRecorder(accounts, side_work, venues)
    lifecycle = Lifecycle(memory, accounts, replies, side_work, menu=menu)
    answering = CommandMiddleware(accounts, command_filter)
    notices = Notices(accounts)
    recalling = ContextMiddleware(accounts, side_work, venues, notices)

    dispatcher.update.outer_middleware(
        RecordingMiddleware(accounts, side_work, venues, answering, replies, notices, lifecycle)
    )
    for kind in EVERYDAY_UPDATES:
        dispatcher.observers[kind].outer_middleware(answering)
    for observer in dispatcher.observers.values():
        if observer is not dispatcher.update:
            observer.middleware(recalling)
    lifecycle.attach(dispatcher)
    subscribe(dispatcher, venues)
    shorten_collections()
    return memory


def _checked_venues(names: Iterable[str]) -> set[Venue]:
    chosen = {names} if isinstance(names, str) else set(names)
    if unknown := chosen - set(_OPTIONAL_VENUES):
        raise SettingsError(
            f"also_remember takes {', '.join(_OPTIONAL_VENUES)}; not {', '.join(sorted(unknown))}."
        )
    return set(map(Venue, chosen))
