"""People and chats as an owner types them: by their keys or, for Telegram, by their bare ids."""

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import PlatformIdentity, dm_key, group_key

if TYPE_CHECKING:
    from memory_plugin.memory import Memory


def person_named(typed: str) -> PlatformIdentity:
    """That person, in their DM."""
    platform, _, user_id = (f"telegram:{typed}" if _is_number(typed) else typed.strip()).partition(":")
    if not user_id:
        raise InputError(f"{typed} is no person's id. Write it as telegram:123, or xmtp: and an inbox id.")
    return PlatformIdentity.in_dm(unquote(platform), user_id)


async def chat_named(memory: Memory, typed: str) -> str:
    """The key of a chat that the agent knows."""
    from memory_plugin.storage import chats

    key = typed.strip()
    if _is_number(key):
        key = group_key("telegram", key) if key.startswith("-") else dm_key(f"telegram:{key}")
    if (chat := await memory.store.db.read(chats.find, memory.agent_id, key)) is None:
        raise InputError(
            f"The agent {memory.agent_id} has no chat {typed}. `memory-plugin chats` lists them."
        )
    return chat.key


async def any_chat(memory: Memory, typed: str | None) -> str | None:
    return None if typed is None else await chat_named(memory, typed)


async def identity_of(memory: Memory, person: str, chat: str | None) -> PlatformIdentity:
    """That person in that chat, or with no chat in their DM."""
    in_dm = person_named(person)
    if chat in (None, in_dm.chat) or (key := await chat_named(memory, str(chat))) == in_dm.chat:
        return in_dm
    if not key.startswith(prefix := group_key(in_dm.platform, "")):
        raise InputError(f"{key} is neither the DM of {in_dm.person} nor a group on their platform.")
    return PlatformIdentity.in_group(in_dm.platform, in_dm.user_id, key.removeprefix(prefix))


def _is_number(typed: str) -> bool:
    return re.fullmatch(r"-?[0-9]+", typed.strip()) is not None
