"""Buttons for platforms that have none: the choices are written out, and answered by replying."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from cachetools import TTLCache

from memory_plugin.commands.actions import Action, parse_number, parse_payload
from memory_plugin.commands.forgetting import NO_VERB
from memory_plugin.commands.listing import paragraphs
from memory_plugin.commands.platform import Button, Incoming, Reply
from memory_plugin.commands.request import Request

_MAX_OPEN, _OPEN_SECONDS = 10_000, 24 * 3600
_YES = {"yes", "y", "sí", "si", "да"}
_NO = {"no", "n", "cancel", "cancelar", "нет", "отмена"}


class Questions:
    def __init__(self) -> None:
        self._choices: TTLCache[str, list[Action]] = TTLCache(_MAX_OPEN, _OPEN_SECONDS)

    async def send(
        self, request: Request, reply: Reply, send: Callable[[Reply], Awaitable[str | None]]
    ) -> None:
        buttons = [each for row in reply.buttons for each in row if isinstance(each, Button)]
        if request.platform.has_buttons or not buttons:
            await send(reply)
            return
        choices = [action for button in buttons if (action := parse_payload(button.payload))]
        if choices[-1].verb == NO_VERB:
            how = request.say('Reply "yes" or "no" to this message.')
        elif len(choices) == 1:
            how = request.say('{label}: reply "yes" to this message.', label=buttons[0].label)
        else:
            numbered = (f"{number}. {button.label}" for number, button in enumerate(buttons, 1))
            how = "\n".join([request.say("Reply to this message with a number:"), *numbered])
        if message_id := await send(replace(reply, text=paragraphs(reply.text, how), buttons=())):
            self._choices[message_id] = choices

    def chosen(self, incoming: Incoming) -> Action | None:
        """What a reply to one of our questions picks, if it is one."""
        if not incoming.reply_to or not (choices := self._choices.get(incoming.reply_to)):
            return None
        word = incoming.text[:20].strip(' \n.!"').lower()
        if word in _YES and (len(choices) == 1 or choices[-1].verb == NO_VERB):
            return choices[0]
        if word in _NO and choices[-1].verb == NO_VERB:
            return choices[-1]
        number = parse_number(word) if word.isdigit() else None
        return choices[number - 1] if number and number <= len(choices) else None

    def close(self, incoming: Incoming) -> None:
        self._choices.pop(incoming.reply_to or "", None)
