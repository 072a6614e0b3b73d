"""One message on its way through the bot, and what memory has made of it so far."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property

from xmtp import Conversation
from xmtp_content_type_reply import Reply

from memory_plugin import MemoryContext, PlatformIdentity
from memory_plugin.commands import Incoming
from memory_plugin.model.items import Receipt
from xmtp_memory.content import replied_to, text_of
from xmtp_memory.native import Message, Stored


@dataclass
class Turn:
    bot_id: str
    chat: Conversation
    stored: Stored
    message: Message  # the same, decoded
    identity: PlatformIdentity
    is_live: bool  # False for what the bot catches up on, and does not answer
    is_command: bool = False
    receipt: Receipt | None = None
    context: MemoryContext | None = None
    recalled_in_epoch: int | None = None
    has_failed: bool = False
    text: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.text = text_of(self.message)  # now, because the SDK's CommandRouter overwrites the content

    @property
    def message_id(self) -> str:
        return self.message.id.hex()

    @cached_property
    def incoming(self) -> Incoming:
        content = self.message.content
        addressee = content.reference_inbox_id if isinstance(content, Reply) else None
        return Incoming(
            self.identity, self.text, reply_to=replied_to(self.message), reply_to_user_id=addressee
        )


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)
