"""`forget` and `reset`."""

from typing import Annotated

import typer

from memory_plugin.cli.names import any_chat, identity_of, person_named
from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import OneChat, Shell, Yes
from memory_plugin.model.errors import InputError


async def forget(
    shell: Shell,
    person: Annotated[str | None, typer.Argument(help="Such as telegram:123.")] = None,
    chat: OneChat = None,
    item: Annotated[
        int | None, typer.Option(min=1, max=2**53, help="Or one item, by its id in `search`.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Erase a person, in all chats or in one, and all that was learnt from their words."""
    from memory_plugin.storage.maintenance import overview

    if (person is None) == (item is None):
        raise InputError("Name either a person or an --item. `memory-plugin reset` erases a whole chat.")
    memory = await shell.memory()
    if person is None:
        found = await memory.store.db.read(overview.item_by_id, memory.agent_id, item or 0)
        if found is None:
            raise InputError(f"The agent {memory.agent_id} has no item {item}.")
        shell.confirm(f"This erases the {found.kind} {found.id} of {found.home} for good.", yes)
        count = await memory.erase.item(found.id, with_evidence_by=found.author)
    elif chat is None:
        everyone = person_named(person).person
        shell.confirm(f"This erases {everyone} in every chat for good.", yes)
        count = await memory.erase.person_everywhere(everyone)
    else:
        identity = await identity_of(memory, person, chat)
        shell.confirm(f"This erases {identity.person} in {identity.chat} for good.", yes)
        count = await memory.forget(identity)
    _tell(shell, count)


async def reset(shell: Shell, chat: OneChat = None, yes: Yes = False) -> None:
    """Erase all of the agent's memory, or one chat's. Consents and settings stay."""
    memory = await shell.memory()
    key = await any_chat(memory, chat)
    what = key or f"every chat of the agent {memory.agent_id}, and its own knowledge,"
    shell.confirm(f"This erases {what} for good. No import or restore into this store brings it back.", yes)
    _tell(shell, await (memory.erase.chat(key) if key else memory.erase.agent()))


def _tell(shell: Shell, count: int) -> None:
    shell.out.result({"erased": count}, f"Erased {counted(count, 'item')}.")
