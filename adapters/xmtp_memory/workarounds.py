"""Repairs to xmtp 0.1.8, made when this is imported. Each has a test that shows the SDK's fault without it.

Two more gaps need no patch: `native.py` reads history, and `running.py` reopens streams that end.
"""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any, NamedTuple

import eth_account  # noqa: F401 (for its effect on the recursion limit, undone below)
import xmtp.client
from xmtp import Client, Conversations, DecodedMessage, Group, Identifier
from xmtp.async_stream import AsyncStream
from xmtp.conversations import _default_group_options, _identifier_to_ffi
from xmtp_bindings import xmtpv3 as ffi
from xmtp_content_type_primitives import EncodedContent
from xmtp_content_type_reaction import ContentTypeReaction, Reaction
from xmtp_content_type_reply import ContentTypeReply, Reply, ReplyCodec

from xmtp_memory.native import moment, struct

_SECONDS_TO_OPEN_A_STREAM = 2

# The SDK's wallet library raises this to 100,000, at which deeply nested JSON crashes the process.
sys.setrecursionlimit(min(sys.getrecursionlimit(), 10_000))


class Workaround(NamedTuple):
    owner: object
    attribute: str
    replaced: Any


APPLIED: dict[str, Workaround] = {}


def _replaces[F: Callable[..., Any]](owner: object, attribute: str) -> Callable[[F], F]:
    def apply(repair: F) -> F:
        APPLIED[repair.__name__] = Workaround(owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, repair)
        return repair

    return apply


@_replaces(xmtp.client, "_create_client")
async def create_client(
    api: Any, sync_api: Any, path: str | None, key: bytes | None, *account: Any
) -> ffi.FfiXmtpClient:
    """The SDK builds `DbOptions` with fields missing, and then passes the path in its place."""
    inbox_id, identifier, nonce, _history_url, sync_mode = account
    database = struct(ffi.DbOptions, db=path, encryption_key=key)
    return await ffi.create_client(
        api, sync_api, database, inbox_id, identifier, nonce, None, sync_mode, None, None
    )


@_replaces(Client, "_decode_ffi_content")
def decode_replies(client: Client, content: Any) -> object:
    """The SDK reads fields that a native reply does not have."""
    decode = APPLIED["decode_replies"].replaced
    if not xmtp.client._is_ffi_variant(content, "REPLY"):
        return decode(client, content)
    reply = content[0]
    return Reply(
        reference=reply.reference_id,
        reference_inbox_id=reply.in_reply_to.sender_inbox_id() if reply.in_reply_to else None,
        content=decode(client, reply.content),
        content_type=client._content_type_for_decoded_body(reply.content)
        or xmtp.client._unknown_content_type(),
    )


@_replaces(ReplyCodec, "encode")
def encode_replies(codec: ReplyCodec, reply: Reply, registry: Any = None) -> EncodedContent:
    """The SDK encodes a reply's text twice, so readers see protobuf bytes before it."""
    if not isinstance(reply.content, str):
        unrepaired: EncodedContent = APPLIED["encode_replies"].replaced(codec, reply, registry)
        return unrepaired
    body = struct(
        ffi.FfiEncodedContent,
        type_id=ffi.FfiContentTypeId(**asdict(reply.content_type)),
        parameters={"encoding": "UTF-8"},
        content=reply.content.encode(),
    )
    whole = ffi.FfiReply(reference=reply.reference, reference_inbox_id=reply.reference_inbox_id, content=body)
    return EncodedContent(ContentTypeReply, {}, ffi.encode_reply(whole))


@_replaces(Client, "_decode_message")
def skip_undecodable(client: Client, stored: ffi.FfiMessage) -> Any:
    """One message that cannot be decoded would stop the agent. It skips one that has no content."""
    try:
        return APPLIED["skip_undecodable"].replaced(client, stored)
    except Exception:
        sent_at = moment(stored.sent_at_ns)
        return DecodedMessage(stored.id, stored.conversation_id, stored.sender_inbox_id, sent_at, None)


@_replaces(Client, "_decode_message")
def recognize_reactions(client: Client, stored: ffi.FfiMessage) -> Any:
    """Reactions travel as version 2.0, and the `reaction` event waits for 1.0."""
    message = APPLIED["recognize_reactions"].replaced(client, stored)
    if isinstance(message.content, Reaction):
        message.content_type_id = str(ContentTypeReaction)
    return message


# The SDK calls these five by the names that they had in an older native library.
@_replaces(Conversations, "new_group_with_identifiers")
async def create_groups(conversations: Conversations, identifiers: list[Identifier]) -> Group:
    create = conversations._ensure().create_group_by_identity
    return Group(conversations._client, await create(_native(identifiers), _default_group_options()))


@_replaces(Group, "add_members")
async def add_by_inbox(group: Group, inbox_ids: list[str]) -> None:
    await group._ffi.add_members(inbox_ids)


@_replaces(Group, "remove_members")
async def remove_by_inbox(group: Group, inbox_ids: list[str]) -> None:
    await group._ffi.remove_members(inbox_ids)


@_replaces(Group, "add_members_by_identifiers")
async def add_by_identifier(group: Group, identifiers: list[Identifier]) -> None:
    await group._ffi.add_members_by_identity(_native(identifiers))


@_replaces(Group, "remove_members_by_identifiers")
async def remove_by_identifier(group: Group, identifiers: list[Identifier]) -> None:
    await group._ffi.remove_members_by_identity(_native(identifiers))


@_replaces(ffi.FfiIdentifier, "__hash__")
def hash_identifiers(identifier: ffi.FfiIdentifier) -> int:
    """`can_message` returns a dict with these as its keys."""
    return hash(identifier.identifier)


@_replaces(AsyncStream, "close")
async def close_opening_streams(stream: AsyncStream[Any]) -> None:
    """A stream that is closed while it opens stays open, and its callback aborts the process at exit."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_OPEN_A_STREAM):
            while stream._closer is None:  # noqa: ASYNC110 (the SDK signals it in no other way)
                await asyncio.sleep(0.01)
    await APPLIED["close_opening_streams"].replaced(stream)


def _native(identifiers: list[Identifier]) -> list[Any]:
    return [_identifier_to_ffi(identifier) for identifier in identifiers]
