"""What every command shares: its common options, the memory that it opens, and how it fails."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memory_plugin.cli.output import Output
from memory_plugin.model.errors import EmbedderError, InputError, MemoryPluginError

if TYPE_CHECKING:
    from memory_plugin.admin import Admin
    from memory_plugin.memory import Memory
    from memory_plugin.model.identity import PlatformIdentity
    from memory_plugin.model.settings import Settings

_PANEL = "Common options"
_COMMON = {
    "data_dir": (
        Annotated[Path | None, typer.Option(help="The store's folder.", rich_help_panel=_PANEL)],
        None,
    ),
    "agent": (
        Annotated[
            str | None, typer.Option(help="Which agent, where the store has several.", rich_help_panel=_PANEL)
        ],
        None,
    ),
    "as_json": (Annotated[bool, typer.Option("--json", help="Print JSON.", rich_help_panel=_PANEL)], False),
}

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Speaker = Annotated[str, typer.Option("--person", "--as", help="Who asks, such as telegram:123 or @ann.")]
Where = Annotated[
    str | None, typer.Option("--chat", "--in", help="Where, such as telegram_-100002. By default, their DM.")
]
OneChat = Annotated[str | None, typer.Option(help="Only this chat, such as telegram_-100002.")]


@dataclass
class Shell:
    """A command's first argument."""

    out: Output
    overrides: dict[str, Any]
    opened: Memory | None = None

    @cached_property
    def settings(self) -> Settings:
        from memory_plugin.model.settings import Settings

        return Settings(**self.overrides)

    async def store(self, *, create: bool = False) -> Admin:
        """For a command on the whole store. In the wrong folder, it must not succeed on one made for the occasion."""
        from memory_plugin.admin import Admin

        if not (create or self.settings.database_url or self.settings.data_dir.exists()):
            raise InputError(
                f"There is no store at {self.settings.data_dir}. Run this in the bot's folder, or give --data-dir."
            )
        await (memory := self.memory()).open()
        return Admin(memory)

    def memory(self, *, background: bool = False) -> Memory:
        """It is closed when the command ends."""
        from memory_plugin.memory import Memory

        self.opened = Memory(self.settings, background=background)
        return self.opened

    async def admin(
        self,
        *,
        person: str | None = None,
        chat: str | None = None,
        item: int | None = None,
        create: bool = False,
        or_default: bool = False,
    ) -> Admin:
        """The agent of --agent, or else the only one that knows what the command names.

        Where several do, it asks which. With `or_default` it takes the default one, and names the others.
        """
        default = await self.store(create=create)
        if "agent_id" in self.overrides:
            return default
        agents = await default.agents()
        if "agent_id" in self.settings.model_fields_set:
            # A second bot account with these settings is `platform:id`.
            accounts = (each for each in agents if ":" in each and each != default.agent_id)
            agents = [default.agent_id, *accounts]
        if len(agents) > 1 and (person or chat or item):
            agents = [
                each
                for each in agents
                if await default.agent(each).knows(person=person, chat=chat, item=item)
            ]
        if len(agents) > 1 and or_default and default.agent_id in agents:
            agents.remove(default.agent_id)
            self.out.note(
                f"This is the agent {default.agent_id}. The others, for --agent: {', '.join(agents)}"
            )
            return default
        if len(agents) > 1:
            raise InputError(f"That could mean several agents: {', '.join(agents)}. Say which with --agent.")
        if agents and agents != [default.agent_id]:
            self.out.note(f"This is the agent {agents[0]}.")
            return default.agent(agents[0])
        return default

    async def speaker(self, person: str, chat: str | None) -> tuple[Memory, PlatformIdentity]:
        admin = await self.admin(person=None if chat else person, chat=chat)
        return admin.memory, await admin.identity(person, chat)

    async def chat_key(self, admin: Admin, typed: str | None) -> str | None:
        return None if typed is None else (await admin.chat_named(typed)).key

    async def embed_backlog(self, admin: Admin) -> None:
        """An interruption loses nothing."""
        try:
            with self.out.progress("Making vectors") as show:
                is_done = await admin.embed_backlog(show)
        except EmbedderError:
            self.out.note(
                "With no embedder, these texts are found by their words alone. See `memory-plugin doctor`."
            )
        else:
            if not is_done:
                self.out.note(
                    "The running bot makes the vectors. Until then these texts are found by their words."
                )

    def confirm(self, question: str, yes: bool) -> None:
        if yes:
            return
        self.out.note(question)
        try:
            typer.confirm("Go on?", abort=True, err=True)
        except typer.Abort:
            raise InputError("Nothing was done. To go on without being asked, add --yes.") from None


def add_commands(app: typer.Typer, panel: str | None, *commands: Callable[..., Any]) -> None:
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(_wrapped(command))


def _wrapped(command: Callable[..., Any]) -> Callable[..., None]:
    """The command with the common options in the place of its `Shell`."""

    def invoke(data_dir: Path | None, agent: str | None, as_json: bool, **arguments: Any) -> None:
        overrides = {"data_dir": data_dir, "agent_id": agent}
        shell = Shell(
            Output(as_json), {name: value for name, value in overrides.items() if value is not None}
        )
        try:
            _run(command, shell, arguments)
        except MemoryPluginError as error:
            shell.out.note(f"Error: {error}")
            sys.exit(1)

    _, *own = inspect.signature(command).parameters.values()
    common = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in _COMMON.items()
    ]
    invoke.__signature__ = inspect.Signature([*own, *common])  # type: ignore[attr-defined]
    invoke.__doc__, invoke.__annotations__ = command.__doc__, {}
    return invoke


def _run(command: Callable[..., Any], shell: Shell, arguments: dict[str, Any]) -> None:
    import asyncio

    async def run_and_close() -> None:
        try:
            await command(shell, **arguments)
        finally:
            if shell.opened:
                await shell.opened.close()

    if inspect.iscoroutinefunction(command):
        asyncio.run(run_and_close())
    else:
        command(shell, **arguments)
