"""Who is speaking in an update, and who would read the answer."""

from dataclasses import replace
from enum import StrEnum
from functools import lru_cache

from aiogram.types import CallbackQuery, Chat, Message, TelegramObject, User

from memory_plugin import PlatformIdentity

PLATFORM = "telegram"


class ChatType(StrEnum):
    """The kinds of conversation that Telegram has."""

    DM = "dm"
    GROUP = "group"
    CHANNEL = "channel"
    CHANNEL_DM = "channel_dm"
    BUSINESS = "business"
    GUEST = "guest"


ORDINARY_CHAT_TYPES = frozenset({ChatType.DM, ChatType.GROUP})
_CHAT_TYPES = {
    "private": ChatType.DM,
    "group": ChatType.GROUP,
    "supergroup": ChatType.GROUP,
    "channel": ChatType.CHANNEL,
}
# People speak many times, so an identity is checked, and its keys are built, once for all their messages.
_in_group, _in_dm = lru_cache(4096)(PlatformIdentity.in_group), lru_cache(4096)(PlatformIdentity.in_dm)


def chat_type_of(message: Message) -> ChatType:
    # Guest and business chats come first: their ids and types can equal those of a real DM.
    if message.guest_query_id:
        return ChatType.GUEST
    if message.business_connection_id:
        return ChatType.BUSINESS
    return type_of_chat(message.chat)


def type_of_chat(chat: Chat) -> ChatType:
    return ChatType.CHANNEL_DM if chat.is_direct_messages else _CHAT_TYPES.get(chat.type, ChatType.GUEST)


def identify(event: TelegramObject) -> PlatformIdentity:
    """The identity with which to read `Memory` for a message, a button press or any other event."""
    speaker, message = speaker_and_message(event)
    if speaker is None or message is None:
        return stranger(speaker)
    identity = speaker_at(message, speaker)
    if chat_type_of(message) in ORDINARY_CHAT_TYPES:
        return identity
    # As themselves, they would bring along what they share from their DM.
    return replace(identity, user_id=f"{identity.user_id}/visiting")


def speaker_and_message(event: TelegramObject) -> tuple[User | Chat | None, Message | None]:
    """The message is the event itself, or the one whose button was pressed."""
    if isinstance(event, Message):
        return author_of(event), event
    user = getattr(event, "from_user", None) or getattr(event, "user", None)
    pressed = event.message if isinstance(event, CallbackQuery) else None
    return user if isinstance(user, User) else None, pressed if isinstance(pressed, Message) else None


def author_of(message: Message) -> User | Chat:
    # Beside a sender_chat, from_user is a stand-in that all anonymous senders share.
    return message.sender_chat or message.from_user or message.chat


def speaker_at(message: Message, speaker: User | Chat) -> PlatformIdentity:
    """`speaker`, in the conversation that `message` belongs to."""
    if chat_type_of(message) not in ORDINARY_CHAT_TYPES:
        return replace(_in_other_chat(message, speaker), protected=True)
    identity = speaker_in(message.chat, speaker, topic_of(message))
    return replace(identity, protected=True) if message.has_protected_content else identity


def _in_other_chat(message: Message, speaker: User | Chat) -> PlatformIdentity:
    chat, chat_type = message.chat, chat_type_of(message)
    if chat_type is ChatType.CHANNEL:
        return _in_conversation(str(chat.id), speaker)
    if chat_type is ChatType.BUSINESS:
        return business_chat(str(message.business_connection_id), chat, speaker)
    topic_id = message.direct_messages_topic and message.direct_messages_topic.topic_id
    if chat_type is ChatType.CHANNEL_DM and topic_id:
        return _in_conversation(f"{chat.id}/topic/{topic_id}", speaker)
    return stranger(speaker)


def speaker_in(chat: Chat, speaker: User | Chat, topic: int | None = None) -> PlatformIdentity:
    """`speaker`, in a real DM or a group."""
    user_id, name, thread_id = str(speaker.id), speaker.full_name, str(topic) if topic else None
    if type_of_chat(chat) is ChatType.GROUP:
        return _in_group(
            PLATFORM,
            user_id,
            str(chat.id),
            name,
            username=speaker.username,
            thread_id=thread_id,
            chat_title=chat.title,
        )
    if type_of_chat(chat) is ChatType.DM and speaker.id == chat.id:
        return _in_dm(PLATFORM, user_id, name, username=speaker.username, thread_id=thread_id)
    return stranger(speaker)


def stranger(speaker: User | Chat | None) -> PlatformIdentity:
    if speaker is None:
        return PlatformIdentity.unknown(PLATFORM, "nobody")
    return PlatformIdentity.unknown(PLATFORM, str(speaker.id), speaker.full_name)


def business_chat(connection_id: str, chat: Chat, speaker: User | Chat | None = None) -> PlatformIdentity:
    return _in_conversation(f"{chat.id}/business/{connection_id}", speaker or chat)


def chat_with_id(chat_id: int | str) -> PlatformIdentity:
    """For what concerns an ordinary chat as a whole, where Telegram gives nothing but its id.

    Only a DM's id is positive. That proves nothing about an audience, so nothing is read with this.
    """
    if str(chat_id).isdigit():
        return PlatformIdentity.in_dm(PLATFORM, str(chat_id))
    return PlatformIdentity.in_group(PLATFORM, str(chat_id), str(chat_id))


def topic_of(message: Message) -> int | None:
    # Without is_topic_message, the id only marks a chain of replies.
    return message.message_thread_id if message.is_topic_message else None


def is_ephemeral(message: Message) -> bool:
    return message.ephemeral_message_id is not None


def _in_conversation(chat_id: str, speaker: User | Chat) -> PlatformIdentity:
    return PlatformIdentity.in_group(
        PLATFORM, str(speaker.id), chat_id, speaker.full_name, username=speaker.username
    )
