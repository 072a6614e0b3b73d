"""What a handler asks of memory, by its parameters and its flags."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

from aiogram import Router
from aiogram.dispatcher.event.handler import HandlerObject

from memory_plugin import SettingsError
from memory_plugin.adapter import RecallOptions

CONTEXT_KEY = "memory_context"
TOOLS_KEY = "memory_tools"
_REMEMBER = "remember"
_COUNTS = ("budget", "recent_limit", "memory_limit")


class Asks(NamedTuple):
    context: bool
    tools: bool
    options: RecallOptions
    remember: bool | None  # None leaves it to the rule for forms


def read(handler: HandlerObject) -> Asks:
    flags, remember = handler.flags, handler.flags.get(_REMEMBER)
    given = flags.get(CONTEXT_KEY)
    options = {name: given[name] for name in _COUNTS if name in given} if isinstance(given, Mapping) else {}
    return Asks(
        context=given not in (None, False) or CONTEXT_KEY in handler.params,
        tools=flags.get(TOOLS_KEY) not in (None, False) or TOOLS_KEY in handler.params,
        options=cast(RecallOptions, options),
        remember=None if remember is None else bool(remember),
    )


def any_refuses(root: Router, update_type: str) -> bool:
    """Whether some handler for this kind of update is flagged `remember(False)`."""
    return any(
        handler.flags.get(_REMEMBER) is False
        for router in root.chain_tail
        for handler in router.observers[update_type].handlers
    )


def check(root: Router) -> None:
    """A mistake in a flag stops start-up."""
    for handler in _handlers(root):
        name, given = getattr(handler.callback, "__qualname__", "a handler"), handler.flags.get(CONTEXT_KEY)
        for option, value in given.items() if isinstance(given, Mapping) else ():
            if option not in _COUNTS:
                raise SettingsError(
                    f"The flag {CONTEXT_KEY} of {name} has no option {option}. It takes {', '.join(_COUNTS)}."
                )
            if type(value) is not int or value < 0:
                raise SettingsError(
                    f"In the flag {CONTEXT_KEY} of {name}, {option} must be a whole number, 0 or more."
                )
        if not isinstance(given, Mapping | bool | None):
            raise SettingsError(
                f"The flag {CONTEXT_KEY} of {name} takes its options by name, such as budget=2000."
            )
        if not isinstance(handler.flags.get(_REMEMBER), bool | None):
            raise SettingsError(f"The flag {_REMEMBER} of {name} takes True or False.")


def _handlers(root: Router) -> Iterator[HandlerObject]:
    for router in root.chain_tail:
        for observer in router.observers.values():
            yield from observer.handlers
