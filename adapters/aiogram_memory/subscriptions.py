"""Which kinds of update the bot asks Telegram for."""

from collections.abc import Iterable

from aiogram import Dispatcher

from aiogram_memory.audience import ChatType

_EVERYDAY = (
    "message",
    "edited_message",
    "callback_query",
    "my_chat_member",
    "chat_member",
    "message_reaction",
)
_BY_CHAT_TYPE = {
    ChatType.CHANNEL: ("channel_post", "edited_channel_post"),
    ChatType.BUSINESS: ("business_message", "edited_business_message", "deleted_business_messages"),
}
_NOT_FROM_TELEGRAM = {"update", "error"}


def subscribe(dispatcher: Dispatcher, chat_types: Iterable[ChatType]) -> None:
    """aiogram derives `allowed_updates` from handlers alone, and memory works from middleware."""
    needed = {*_EVERYDAY, *(kind for chat_type in chat_types for kind in _BY_CHAT_TYPE.get(chat_type, ()))}
    used_by_handlers = dispatcher.resolve_used_update_types

    def resolve_used_update_types(skip_events: set[str] | None = None) -> list[str]:
        # With no handlers, aiogram sends an empty list, which means everything: that must not narrow.
        used = used_by_handlers() or dispatcher.observers.keys() - _NOT_FROM_TELEGRAM
        return sorted({*used, *needed} - (skip_events or set()))

    dispatcher.resolve_used_update_types = resolve_used_update_types  # type: ignore[method-assign]
