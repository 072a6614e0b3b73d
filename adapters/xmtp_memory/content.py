"""What a message says or does, whatever its type."""

from xmtp import Client
from xmtp_bindings import xmtpv3 as ffi
from xmtp_content_type_reaction import Reaction, ReactionAction, ReactionSchema
from xmtp_content_type_remote_attachment import Attachment, RemoteAttachment
from xmtp_content_type_reply import Reply

from memory_plugin import InputError, Media
from xmtp_memory import native
from xmtp_memory.native import Message, Stored

_DELETION = "xmtp.org/deleteMessage:"


def text_of(message: Message) -> str:
    """Of a file only the name: never its bytes, its address or its keys."""
    body = _body_of(message)
    if isinstance(body, Attachment | RemoteAttachment):
        return f"File: {body.filename}" if body.filename else ""
    return body if isinstance(body, str) else ""


def is_file(message: Message) -> bool:
    return isinstance(_body_of(message), Attachment | RemoteAttachment)


def has_inline_file(message: Message) -> bool:
    """A remote one is never fetched: its address is whatever the sender chose."""
    return isinstance(_body_of(message), Attachment)


async def inline_file(client: Client, message_id: str) -> Media:
    stored = _find(client, message_id)
    if not (stored and isinstance(body := _body_of(native.decode(client, stored)), Attachment)):
        raise InputError("The file has disappeared or was deleted.")
    return Media(body.mime_type, body.filename, body.data)


def replied_to(message: Message) -> str | None:
    parent = _as_id(message.content.reference) if isinstance(message.content, Reply) else None
    return parent.hex() if parent else None


def deleted_by(client: Client, stored: Stored, message: Message) -> Stored | None:
    """The message that this one shows to be deleted.

    Anyone can send a deletion of anything. The native library replaces the content of the target only
    when the sender has the right, so the target is what counts.
    """
    if isinstance(message.content, ffi.FfiDeletedMessage):
        return stored
    if not (message.content_type_id or "").startswith(_DELETION):
        return None
    target = _find(client, ffi.decode_delete_message(stored.content).message_id)
    is_gone = target and isinstance(native.decode(client, target).content, ffi.FfiDeletedMessage)
    return target if is_gone else None


def standing_reactions(client: Client, person: str, reference: str) -> list[str] | None:
    """The emoji that `person` now has on a message; None unless it is one of the bot's."""
    target = _find(client, reference)
    if target is None or target.sender_inbox_id != client.inbox_id:
        return None
    standing: dict[str, bool] = {}
    reactions = native.core(client).enriched_message(target.id).reactions()
    for each in sorted(reactions, key=lambda each: each.sent_at_ns()):
        stored = native.find(client, each.id()) if each.sender_inbox_id() == person else None
        if stored and isinstance(reaction := native.decode(client, stored).content, Reaction):
            standing[_emoji_of(reaction)] = reaction.action is ReactionAction.ADDED
    return [emoji for emoji, is_on in standing.items() if is_on]


def _emoji_of(reaction: Reaction) -> str:
    is_shortcode = reaction.schema is ReactionSchema.SHORTCODE
    return f":{reaction.content.strip(':')}:" if is_shortcode else reaction.content


def _body_of(message: Message) -> object:
    return message.content.content if isinstance(message.content, Reply) else message.content


def _find(client: Client, reference: str) -> Stored | None:
    return native.find(client, message_id) if (message_id := _as_id(reference)) else None


def _as_id(reference: str) -> bytes | None:
    """A reference is whatever the sender wrote there."""
    try:
        return message_id if len(message_id := bytes.fromhex(reference)) == 32 else None
    except ValueError:
        return None
