"""Where an answer goes. Nothing personal is ever sent to a group."""

import re
from dataclasses import replace

from cachetools import TTLCache

from memory_plugin.commands.actions import Action
from memory_plugin.commands.listing import paragraphs
from memory_plugin.commands.platform import CannotWriteFirst, Link, Reply
from memory_plugin.commands.questions import Questions
from memory_plugin.commands.request import Request
from memory_plugin.commands.verbs import VERBS, Answer

_LINK_PAYLOAD = re.compile(r"[\w-]{1,64}", re.ASCII)
_MAX_WAITING, _WAITING_SECONDS = 1000, 900
_LONGEST_ARGUMENT = 4096


class Delivery:
    """Each method returns the text of a toast, if one should follow a press."""

    def __init__(self) -> None:
        self.questions = Questions()
        # A deep link has no room for an argument or for the message replied to, so they wait here.
        self._waiting: TTLCache[tuple[str, Action], tuple[str, str | None]] = TTLCache(
            _MAX_WAITING, _WAITING_SECONDS
        )

    async def answer(self, request: Request, action: Action, reply: Reply, *, pressed: bool) -> str | None:
        answer, in_group = VERBS[action.verb].answer, request.incoming.who.is_group
        reply = replace(reply, text=paragraphs(request.caveat, reply.text), protected=request.protected)
        if in_group and answer is Answer.PRIVATE:
            return await self._privately(request, action, reply, pressed=pressed)
        if in_group and answer is Answer.BRIEF:
            return await self.briefly(request, reply.text, pressed=pressed)
        # A group's panel serves everyone there, so one person's press leaves it as it is.
        takes_its_place = not in_group or action.addressee or answer is Answer.VERDICT
        # An edit can neither attach a file nor protect a message.
        if pressed and takes_its_place and not (reply.attachment or reply.protected):
            await request.platform.replace(reply)
        else:
            await self.to_chat(request, reply)
        return None

    async def briefly(self, request: Request, text: str, *, pressed: bool) -> str | None:
        if pressed:
            return text
        await request.platform.send(Reply(text))
        return None

    async def to_chat(self, request: Request, reply: Reply) -> None:
        await self.questions.send(request, reply, request.platform.send)

    def linked(self, person: str, link: Action) -> tuple[Action, str | None]:
        """What a deep link does, and to which message. Anyone can hand someone a link, so it has no say in that."""
        action = Action(link.verb, group=link.group)
        argument, replied_to = self._waiting.pop((person, action), ("", None))
        return replace(action, argument=argument), replied_to

    async def _privately(
        self, request: Request, action: Action, reply: Reply, *, pressed: bool
    ) -> str | None:
        try:
            await self.questions.send(request, reply, request.platform.send_privately)
        except CannotWriteFirst:
            await request.platform.send(self._invitation(request, action))
            return None
        return await self.briefly(request, request.say("I sent it to you privately."), pressed=pressed)

    def _invitation(self, request: Request, action: Action) -> Reply:
        bare = Action(action.verb, group=str(request.incoming.who.chat_id))
        if not (url := _LINK_PAYLOAD.fullmatch(bare.payload) and request.platform.start_link(bare.payload)):
            return Reply(request.say("That is personal. Write to me privately first, then ask again here."))
        self._waiting[request.who.person, bare] = action.argument[:_LONGEST_ARGUMENT], request.replied_to
        link = Link(request.say("Open a private chat"), url)
        return Reply(request.say("That is personal, so I will show it in private."), buttons=((link,),))
