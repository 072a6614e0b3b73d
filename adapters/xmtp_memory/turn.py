"""An XMTP message as the `Turn` that memory's flow takes."""

from xmtp import Conversation
from xmtp_content_type_reply import Reply

from memory_plugin import PlatformIdentity
from memory_plugin.adapter import Turn, current_turn
from memory_plugin.commands import Incoming, Platform
from xmtp_memory.content import replied_to, text_of
from xmtp_memory.native import Message, Stored


class XmtpTurn(Turn):
    def __init__(
        self,
        bot_id: str,
        chat: Conversation,
        stored: Stored,
        decoded: Message,
        who: PlatformIdentity,
        platform: Platform | None,
        *,
        is_live: bool,
    ) -> None:
        addressee = decoded.content.reference_inbox_id if isinstance(decoded.content, Reply) else None
        # The text is read now, because the SDK's CommandRouter overwrites the content.
        incoming = Incoming(who, text_of(decoded), reply_to=replied_to(decoded), reply_to_user_id=addressee)
        super().__init__(bot_id, incoming, platform)
        self.chat, self.stored, self.decoded = chat, stored, decoded
        self.is_live = is_live  # False for what the bot catches up on, and does not answer
        self.recalled_in_epoch: int | None = None

    @property
    def message_id(self) -> str:
        return self.decoded.id.hex()


def running_turn() -> XmtpTurn | None:
    return turn if isinstance(turn := current_turn.get(), XmtpTurn) else None
