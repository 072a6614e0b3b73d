"""`knowledge add`, `list` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import Shell, Yes
from memory_plugin.model.errors import InputError
from memory_plugin.model.limits import MAX_TEXT

AllAgents = Annotated[bool, typer.Option("--all-agents", help="For every agent, not this one alone.")]


async def add(
    shell: Shell,
    file: Annotated[Path | None, typer.Argument(help="A text or Markdown file.")] = None,
    text: Annotated[str | None, typer.Option(help="Or the text itself.")] = None,
    source: Annotated[
        str | None,
        typer.Option(help="Its name, by default the file's path. It replaces the last text of that name."),
    ] = None,
    all_agents: AllAgents = False,
) -> None:
    """Store a text, in chunks, each once."""
    if (file is None) == (text is None):
        raise InputError("Give either a file or --text.")
    if file:
        text, source = _read(file), source or file.as_posix()
    admin = await (shell.store(create=True) if all_agents else shell.admin(create=True))
    chunks = await admin.memory.knowledge.add(str(text), source=source, for_all_agents=all_agents)
    shell.out.result({"ids": [chunk.id for chunk in chunks]}, f"Stored {counted(len(chunks), 'chunk')}.")
    await shell.embed_backlog(admin)


async def list_(shell: Shell) -> None:
    """List the chunks that the agent may be shown."""
    chunks = await (await shell.admin(or_default=True)).memory.knowledge.items()
    rows = [{"id": each.id, "source": each.details.get("source"), "text": each.text} for each in chunks]
    excerpts = (
        (str(each.id), each.details.get("source"), " ".join(each.text.split())[:80]) for each in chunks
    )
    shell.out.listing(rows, "There is no knowledge yet.", ["Item", "Source", "Begins"], excerpts)


async def remove(
    shell: Shell,
    source_or_id: Annotated[str, typer.Argument(help="As in `list`.")],
    all_agents: AllAgents = False,
    yes: Yes = False,
) -> None:
    """Erase the text from a source, or one chunk."""
    knowledge = (await (shell.store() if all_agents else shell.admin())).memory.knowledge
    if not (count := await knowledge.count(source_or_id, for_all_agents=all_agents)):
        hint = "" if all_agents else " If it is for every agent, add --all-agents."
        raise InputError(f"There is no knowledge called {source_or_id}.{hint}")
    if count > 1:
        shell.confirm(f"This erases {count:,} chunks, and the bot's replies that drew on them.", yes)
    count = await knowledge.remove(source_or_id, for_all_agents=all_agents)
    shell.out.result({"erased": count}, f"Erased {counted(count, 'item')}.")


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_TEXT + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text. Save it as plain text or Markdown, in UTF-8.")
    if len(text) > MAX_TEXT:
        raise InputError(f"{file} has more than {MAX_TEXT:,} characters. Split it into several files.")
    return text
