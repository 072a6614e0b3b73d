"""The one line: wires memory into a dispatcher."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

from aiogram import Dispatcher
from aiogram.methods import EditMessageText, GetChat, GetChatMember, GetUpdates, Response, SendMessage

from aiogram_memory.audience import ORDINARY_CHAT_TYPES, PLATFORM, ChatType
from aiogram_memory.lifecycle import TASKS_KEY, attach_lifecycle
from aiogram_memory.middleware import Middleware
from aiogram_memory.turn import ORDINARY_UPDATES
from memory_plugin import MediaReader, Memory, SettingsError
from memory_plugin.adapter import Adapter
from memory_plugin.commands import CommandNames

_OPTIONAL_CHAT_TYPES = (ChatType.CHANNEL, ChatType.CHANNEL_DM, ChatType.BUSINESS)
_NEEDED_UPDATES = (*ORDINARY_UPDATES, "my_chat_member", "chat_member", "message_reaction")
_UPDATES_BY_CHAT_TYPE = {
    ChatType.CHANNEL: ("channel_post", "edited_channel_post"),
    ChatType.BUSINESS: ("business_message", "edited_business_message", "deleted_business_messages"),
}
# aiogram holds its response models only weakly, and takes 5 ms to make one again after a garbage collection.
_FREQUENT: tuple[Any, ...] = GetUpdates, SendMessage, EditMessageText, GetChat, GetChatMember
_RESPONSE_MODELS = [Response.__class_getitem__(method.__returning__) for method in _FREQUENT]


def setup_memory(
    dispatcher: Dispatcher,
    memory: Memory | None = None,
    *,
    commands: CommandNames | None = CommandNames(),  # noqa: B008 (frozen)
    command_filter: Callable[..., Any] | None = None,
    menu: bool = False,
    also_remember: Iterable[Literal["channel", "channel_dm", "business"]] = (),
    media: MediaReader | bool = False,
) -> Memory:
    """Remember every update, and give `memory_context` and `memory_tools` to each handler that names them.

    `commands` renames the commands, or with None switches them off. `command_filter` is any aiogram
    filter; what it rejects goes on to your handlers. `menu` adds the commands to Telegram's menu.
    `also_remember` names the kinds of chat to remember besides DMs and groups. `media` turns voice notes,
    photos and documents into text: True uses the configured model, or pass a function of your own.
    """
    if not isinstance(dispatcher, Dispatcher):
        raise SettingsError(f"setup_memory takes the Dispatcher, not a {type(dispatcher).__name__}.")
    if dispatcher.get(TASKS_KEY):
        raise SettingsError("setup_memory was already called for this dispatcher; keep one of the calls.")
    for name in filter(None, vars(commands).values() if commands else ()):
        if not re.fullmatch(r"[a-z0-9_]{1,32}", name):
            raise SettingsError(f"Telegram takes no command {name!r}: use up to 32 of a-z, 0-9 and _.")
    chat_types = ORDINARY_CHAT_TYPES | _checked_chat_types(also_remember)
    adapter = Adapter(memory or Memory(), PLATFORM, commands=commands, media=media)
    middleware = Middleware(dispatcher, adapter, chat_types, command_filter)
    dispatcher[TASKS_KEY] = adapter.tasks

    dispatcher.update.outer_middleware(middleware.on_update)
    dispatcher.error.outer_middleware(middleware.on_error)
    for kind in ORDINARY_UPDATES:
        dispatcher.observers[kind].outer_middleware(middleware.before_handlers)
    for observer in dispatcher.observers.values():
        if observer is not dispatcher.update:
            observer.middleware(middleware.around_handler)
    attach_lifecycle(dispatcher, middleware, menu=menu)
    _subscribe(dispatcher, chat_types)
    return adapter.memory


def _checked_chat_types(names: Iterable[str]) -> set[ChatType]:
    chosen = {names} if isinstance(names, str) else set(names)
    if unknown := chosen - set(_OPTIONAL_CHAT_TYPES):
        raise SettingsError(
            f"also_remember takes {', '.join(_OPTIONAL_CHAT_TYPES)}; not {', '.join(sorted(unknown))}."
        )
    return set(map(ChatType, chosen))


def _subscribe(dispatcher: Dispatcher, chat_types: Iterable[ChatType]) -> None:
    """aiogram derives `allowed_updates` from handlers alone, and memory works from middleware."""
    needed = {
        *_NEEDED_UPDATES,
        *(kind for each in chat_types for kind in _UPDATES_BY_CHAT_TYPE.get(each, ())),
    }
    used_by_handlers = dispatcher.resolve_used_update_types

    def resolve_used_update_types(skip_events: set[str] | None = None) -> list[str]:
        # With no handlers, aiogram sends an empty list, which means everything: that must not narrow.
        used = used_by_handlers() or dispatcher.observers.keys() - {"update", "error"}
        return sorted({*used, *needed} - (skip_events or set()))

    dispatcher.resolve_used_update_types = resolve_used_update_types  # type: ignore[method-assign]
