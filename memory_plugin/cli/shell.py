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
from memory_plugin.model.errors import InputError, MemoryPluginError

if TYPE_CHECKING:
    from memory_plugin.memory import Memory
    from memory_plugin.model.settings import Settings

_PANEL = "Common options"
_COMMON = {
    "data_dir": (
        Annotated[Path | None, typer.Option(help="The store's folder.", rich_help_panel=_PANEL)],
        None,
    ),
    "agent": (
        Annotated[str | None, typer.Option(help="Another agent than the default.", rich_help_panel=_PANEL)],
        None,
    ),
    "as_json": (Annotated[bool, typer.Option("--json", help="Print JSON.", rich_help_panel=_PANEL)], False),
}

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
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

    @property
    def has_store(self) -> bool:
        return bool(self.settings.database_url) or self.settings.data_dir.exists()

    async def memory(self, *, create: bool = False) -> Memory:
        """In the wrong folder, `forget` must not report success on a store made for the occasion."""
        from memory_plugin.memory import Memory

        if not (create or self.has_store):
            raise InputError(
                f"There is no store at {self.settings.data_dir}. Run this in the bot's folder, or give --data-dir."
            )
        self.opened = Memory(self.settings, background=False)
        await self.opened.open()
        return self.opened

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
