"""`notes add` and `list`."""

from typing import Annotated

import typer

from memory_plugin.cli.recall import list_items
from memory_plugin.cli.shell import Shell, Speaker

Group = Annotated[str, typer.Option("--chat", "--in", help="The group, such as telegram_-100002.")]


async def add(
    shell: Shell, text: Annotated[str, typer.Argument(help="The note.")], person: Speaker, chat: Group
) -> None:
    """Add a note in a person's name. It is recalled in that group alone."""
    memory, identity = await shell.speaker(person, chat)
    note = await memory.learning.add_group_note(identity, text)
    shell.out.result({"id": note.id}, f"Stored it. `memory-plugin forget --item {note.id}` erases it.")


async def list_(shell: Shell, person: Speaker, chat: Group) -> None:
    """List the notes that a person may see in a group."""
    memory, identity = await shell.speaker(person, chat)
    list_items(shell, await memory.learning.group_notes(identity), "The group has no notes.")
