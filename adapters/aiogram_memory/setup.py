"""The one line: wires memory into a dispatcher."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from aiogram import Dispatcher

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import ORDINARY_CHAT_TYPES, ChatType
from aiogram_memory.commands import CommandMiddleware
from aiogram_memory.context import ContextMiddleware
from aiogram_memory.garbage import shorten_collections
from aiogram_memory.lifecycle import TASKS_KEY, Lifecycle
from aiogram_memory.notices import Notices
from aiogram_memory.recording import RecordingMiddleware
from aiogram_memory.replies import ReplyRecorder
from aiogram_memory.subscriptions import subscribe
from aiogram_memory.turn import EVERYDAY_UPDATES
from memory_plugin import Memory, SettingsError
from memory_plugin.commands import CommandNames
from memory_plugin.model.tasks import TaskRunner

_OPTIONAL_CHAT_TYPES = (ChatType.CHANNEL, ChatType.CHANNEL_DM, ChatType.BUSINESS)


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
    if dispatcher.get(TASKS_KEY):
        raise SettingsError("setup_memory was already called for this dispatcher; keep one of the calls.")
    chat_types = ORDINARY_CHAT_TYPES | _checked_chat_types(also_remember)
    memory = memory or Memory()
    accounts = Accounts(memory, commands or CommandNames(None, None, None))
    tasks = dispatcher[TASKS_KEY] = TaskRunner()
    replies = ReplyRecorder(accounts, tasks, chat_types)
    lifecycle = Lifecycle(memory, accounts, replies, tasks, menu=menu)
    answering = CommandMiddleware(accounts, command_filter)
    notices = Notices(accounts)
    recalling = ContextMiddleware(accounts, tasks, chat_types, notices)

    dispatcher.update.outer_middleware(
        RecordingMiddleware(accounts, tasks, chat_types, answering, replies, notices, lifecycle)
    )
    for kind in EVERYDAY_UPDATES:
        dispatcher.observers[kind].outer_middleware(answering)
    for observer in dispatcher.observers.values():
        if observer is not dispatcher.update:
            observer.middleware(recalling)
    lifecycle.attach(dispatcher)
    subscribe(dispatcher, chat_types)
    shorten_collections()
    return memory


def _checked_chat_types(names: Iterable[str]) -> set[ChatType]:
    chosen = {names} if isinstance(names, str) else set(names)
    if unknown := chosen - set(_OPTIONAL_CHAT_TYPES):
        raise SettingsError(
            f"also_remember takes {', '.join(_OPTIONAL_CHAT_TYPES)}; not {', '.join(sorted(unknown))}."
        )
    return set(map(ChatType, chosen))
