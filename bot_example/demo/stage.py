"""The demo's people and chats, and how their talk is printed."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiogram.types import InlineKeyboardButton, Message, TelegramObject
from rich.columns import Columns
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from aiogram_memory.testing import Exchange, LoopbackTelegram, Person, Room
from memory_plugin import MemoryContext


class Stage:
    def __init__(self, telegram: LoopbackTelegram) -> None:
        self.telegram = telegram
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.mention = f"@{telegram.world.bot['username']}"
        self.context: MemoryContext | None = None
        self.buttons: list[tuple[Message, InlineKeyboardButton]] = []
        self._people: dict[str, Person] = {}
        self._groups: dict[str, Room] = {}

    def person(self, name: str) -> Person:
        if name.casefold() not in self._people:
            self._people[name.casefold()] = self.telegram.person(name)
        return self._people[name.casefold()]

    def group(self, title: str, founder: Person) -> Room:
        """The group of that title; a new one has `founder` as its admin."""
        if title.casefold() not in self._groups:
            self._groups[title.casefold()] = self.telegram.group(title, admins=[founder])
        return self._groups[title.casefold()]

    async def note_context(
        self,
        handler: Callable[[TelegramObject, dict[str, Any]], Awaitable[Any]],
        event: TelegramObject,
        data: dict[str, Any],
    ) -> Any:
        self.context = data.get("memory_context")
        return await handler(event, data)

    async def say(
        self, person: Person, text: str, room: Room, *, echo: bool = True, **options: Any
    ) -> Exchange:
        if echo:
            self._line(room, person.user["first_name"], "cyan", text)
        self.context = None
        return self.show(await person.say(text, room, **options))

    def show(self, exchange: Exchange) -> Exchange:
        self.buttons = exchange.buttons or self.buttons
        for reply in exchange.replies:
            file = reply.document and f"(file {reply.document.file_name})"
            self._line(self.telegram.world.rooms[reply.chat.id], "Bot", "green", reply.text or file or "")
            labels = [f"[{n}] {key.text}" for n, (owner, key) in enumerate(self.buttons, 1) if owner is reply]
            if labels:
                self.console.print(
                    Padding(Columns(map(Text, labels), padding=(0, 3)), (0, 4), style="yellow")
                )
        for alert in exchange.alerts:
            self.narrate(f"Pop-up: {alert}")
        return exchange

    def show_context(self) -> None:
        if self.context is not None:
            self.console.print(
                Panel(Text(self.context.formatted or "(empty)"), title="memory_context", style="dim")
            )

    def heading(self, title: str) -> None:
        self.console.print()
        self.console.rule(title, align="left")

    def narrate(self, text: str) -> None:
        self.console.print(text, style="italic")

    def _line(self, room: Room, speaker: str, colour: str, text: str) -> None:
        label = (f"{speaker}: ", f"bold {colour}")
        self.console.print(Text.assemble((f"[{name_of(room)}] ", "dim"), label, text), soft_wrap=True)


def name_of(room: Room) -> str:
    return f"{room.chat['first_name']}'s DM" if room.is_private else str(room.chat["title"])
