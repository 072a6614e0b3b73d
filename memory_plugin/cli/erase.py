"""`forget` and `reset`. Each says how much will go, and asks."""

import sys
from typing import Annotated

import typer

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import OneChat, Shell, Yes
from memory_plugin.model.errors import InputError


async def forget(
    shell: Shell,
    person: Annotated[str | None, typer.Argument(help="Such as telegram:123 or @ann.")] = None,
    chat: OneChat = None,
    item: Annotated[
        int | None, typer.Option(min=1, max=2**53, help="Or one item, by its id in `search`.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Erase a person, in all chats or in one, and all that was learnt from their words."""
    if (person is None) == (item is None) or (item and chat):
        raise InputError(
            "Name either a person or an --item alone. `memory-plugin reset` erases a whole chat."
        )
    admin = await shell.admin(person=person, chat=chat, item=item)
    erase = admin.memory.erase
    if person is None:
        found = (await admin.item(item or 0)).item
        count = await admin.count_erasure(found)
        _ask(shell, f"the {found.kind} {found.id} of {found.home}", count, yes)
        _tell(shell, await admin.erase_item(found))
        return
    identity = await admin.identity(person, chat)
    if chat is None:
        count = await erase.count_person_everywhere(identity.person)
        _ask(shell, f"{identity.person} in every chat", count, yes)
        erased = await erase.person_everywhere(identity.person)
        if others := await admin.other_agents_holding(identity.person):
            shell.out.note(f"Still held by: {', '.join(others)}. Run this again with --agent for each.")
    else:
        _ask(shell, f"{identity.person} in {identity.chat}", await erase.count_person(identity), yes)
        erased = await admin.memory.forget(identity)
    _tell(shell, erased)


async def reset(shell: Shell, chat: OneChat = None, yes: Yes = False) -> None:
    """Erase all of the agent's memory, or one chat's. Consents and settings stay."""
    admin = await shell.admin(chat=chat)
    erase = admin.memory.erase
    if key := await shell.chat_key(admin, chat):
        _ask(shell, key, await erase.count_chat(key), yes)
        _tell(shell, await erase.chat(key))
    else:
        everything = f"every chat of the agent {admin.agent_id} and its knowledge"
        _ask(shell, everything, await erase.count_agent(), yes)
        _tell(shell, await erase.agent())


def _ask(shell: Shell, what: str, count: int, yes: bool) -> None:
    shell.confirm(
        f"This erases {what}: {counted(count, 'item')}, and whatever else the bot made of them. "
        "No import or restore into this store brings them back.",
        yes,
    )


def _tell(shell: Shell, count: int) -> None:
    shell.out.result({"erased": count}, f"Erased {counted(count, 'item')}." if count else None)
    if not count:
        shell.out.note(
            "Error: Nothing was found to erase. Check the name with `memory-plugin people` or `chats`."
        )
        sys.exit(1)
