"""aiogram makes a pydantic model for each kind of response, and holds it only by a weak reference.

Every garbage collection then costs 5 ms to make it again: in a busy bot, a quarter of the event loop's time.
"""

from functools import cache

from aiogram.methods import EditMessageText, GetChat, GetChatMember, GetUpdates, Response, SendMessage

_FREQUENT = GetUpdates, SendMessage, EditMessageText, GetChat, GetChatMember


@cache
def keep_response_models() -> list[object]:
    return [Response.__class_getitem__(method.__returning__) for method in _FREQUENT]
