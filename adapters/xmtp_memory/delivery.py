"""The commands' way back to an XMTP chat."""

import mimetypes

from xmtp import Conversation, Dm, Group
from xmtp.conversations import _default_dm_options
from xmtp_content_type_remote_attachment import Attachment, ContentTypeAttachment

from memory_plugin import PlatformIdentity
from memory_plugin.commands import CannotWriteFirst, Reply, Role
from memory_plugin.model.unrecorded import off_the_record
from xmtp_memory import native
from xmtp_memory.roster import Roster

# A node takes messages of a megabyte at most.
_CHARACTERS_PER_MESSAGE = 200_000
_BYTES_PER_FILE = 900_000
_ANY_FILE = "application/octet-stream"


class XmtpPlatform:
    has_buttons = False

    def __init__(self, chat: Conversation, person: str, roster: Roster) -> None:
        self._chat, self._person, self._roster = chat, person, roster
        self._client = chat._client

    async def role(self, who: PlatformIdentity) -> Role:
        group = await self._client.conversations.get_conversation_by_id(bytes.fromhex(str(who.chat_id)))
        if not isinstance(group, Group):
            return Role.OUTSIDER
        await self._roster.refresh(group)
        if not native.is_active(group) or who.user_id not in await group.members():
            return Role.OUTSIDER
        is_moderator = await group.is_super_admin(who.user_id) or await group.is_admin(who.user_id)
        return Role.MODERATOR if is_moderator else Role.MEMBER

    async def send(self, reply: Reply) -> str:
        return await _deliver(self._chat, reply)

    async def send_privately(self, reply: Reply) -> str:
        opened = (
            await native.core(self._client)
            .conversations()
            .find_or_create_dm(self._person, _default_dm_options())
        )
        if native.is_denied(dm := Dm(self._client, opened)):
            raise CannotWriteFirst
        return await _deliver(dm, reply)

    async def replace(self, reply: Reply) -> None:
        await self.send(reply)

    def start_link(self, payload: str) -> None:
        return None

    async def sees_every_message(self) -> bool:
        return True


async def _deliver(chat: Conversation, reply: Reply) -> str:
    """As plain text, so that nobody's words turn into markup. Returns the id of the last message."""
    text, sent = "\n\n".join(filter(None, (reply.title, reply.text))), b""
    with off_the_record():
        for start in range(0, len(text), _CHARACTERS_PER_MESSAGE):
            sent = await chat.send(text[start : start + _CHARACTERS_PER_MESSAGE])
        for part in _parts(reply.attachment.filename, reply.attachment.content) if reply.attachment else ():
            sent = await chat.send(part, ContentTypeAttachment)
    return sent.hex()


def _parts(filename: str, content: bytes) -> list[Attachment]:
    pieces = [content[start : start + _BYTES_PER_FILE] for start in range(0, len(content), _BYTES_PER_FILE)]
    if len(pieces) <= 1:
        return [Attachment(filename, mimetypes.guess_type(filename)[0] or _ANY_FILE, content)]
    return [Attachment(f"{filename}.{n:03}", _ANY_FILE, piece) for n, piece in enumerate(pieces, 1)]
