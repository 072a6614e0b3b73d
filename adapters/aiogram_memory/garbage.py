"""Keeps Python's garbage collector from stalling a busy bot."""

import gc
from functools import cache
from typing import Any

from aiogram.methods import EditMessageText, GetChat, GetChatMember, GetUpdates, Response, SendMessage

_FREQUENT: tuple[Any, ...] = GetUpdates, SendMessage, EditMessageText, GetChat, GetChatMember


@cache
def shorten_collections() -> list[object]:
    """Once in a process. The cache keeps the returned models alive."""
    # aiogram holds its response models only weakly, and takes 5 ms to make one again after a collection.
    models: list[object] = [Response.__class_getitem__(method.__returning__) for method in _FREQUENT]
    # Imports leave some 300,000 lasting objects, and a full collection would stop every handler to walk them.
    gc.freeze()
    return models
