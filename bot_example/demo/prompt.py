"""After the tour: speak as anyone, in any chat."""

from aiogram.types import Message

from aiogram_memory.testing import Room
from bot_example.demo.stage import Stage, name_of
from bot_example.demo.tour import GROUP
from bot_example.terminal import read_line

HELP = """\
Type a message, or a command such as /memory. In a group, mention {mention} to get an answer.
  :as NAME       speak as someone else, old or new
  :in GROUP      go to a group; whoever founds one is its admin
  :dm            go to the speaker's private chat with the bot
  :1, :2, ...    press one of the last buttons
  :reply TEXT    reply to the chat's last message
  :context       hide or show the context that the handler gets
  :quit          leave; the demo's data is deleted"""


class Prompt:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._speaker = stage.person("Ann")
        self._group: Room | None = stage.group(GROUP, self._speaker)
        self._shows_context = True

    @property
    def _room(self) -> Room:
        return self._group or self._speaker.dm

    async def run(self) -> None:
        self._stage.heading("Your turn")
        self._help()
        while True:
            line = await read_line(f"\n[{name_of(self._room)}] {self._speaker.user['first_name']}> ")
            if line is None or line.strip().lower() in (":quit", ":q"):
                return
            await self.handle(line.strip())

    async def handle(self, line: str) -> None:
        if not line.startswith(":"):
            await self._say(line)
            return
        order, _, rest = line[1:].partition(" ")
        match order.lower(), rest.strip():
            case "as", name if name:
                self._speaker = self._stage.person(name)
            case "in", title if title:
                self._group = self._stage.group(title, self._speaker)
            case "dm", _:
                self._group = None
            case "reply", text if text and self._room.messages:
                await self._say(text, Message.model_validate(next(reversed(self._room.messages.values()))))
            case "context", _:
                self._shows_context = not self._shows_context
                self._stage.narrate("Contexts are shown." if self._shows_context else "Contexts are hidden.")
            case number, _ if number.isdecimal():
                await self._press(int(number))
            case _:
                self._help()

    async def _say(self, text: str, reply_to: Message | None = None) -> None:
        if not text:
            return
        exchange = await self._stage.say(self._speaker, text, self._room, echo=False, reply_to=reply_to)
        if self._shows_context:
            self._stage.show_context()
        if not exchange.replies:
            self._stage.narrate("(no answer)")

    async def _press(self, number: int) -> None:
        if not 1 <= number <= len(self._stage.buttons):
            self._stage.narrate("There is no such button. /memory shows some.")
            return
        message, button = self._stage.buttons[number - 1]
        if message.chat.type == "private" and message.chat.id != self._speaker.id:
            self._stage.narrate("That button is in someone else's DM.")
        elif button.url and not button.url.startswith("https://t.me/"):
            self._stage.narrate(f"That is a link to {button.url}")
        else:
            self._stage.show(await self._speaker.press_button(message, button))

    def _help(self) -> None:
        self._stage.console.print(HELP.format(mention=self._stage.mention))
