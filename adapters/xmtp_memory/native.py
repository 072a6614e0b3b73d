"""What the SDK has no wrapper for, from the native library beneath it."""

import inspect
from collections.abc import AsyncIterator, Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, cast

from xmtp import Client, Conversation, DecodedMessage, Dm
from xmtp_bindings import xmtpv3 as ffi

_PAGE = 200
_TIMER_FIELD = "message_disappear_in_ns"
_KNOWN_TYPES = [kind for kind in ffi.FfiContentType if kind is not ffi.FfiContentType.UNKNOWN]

type Message = DecodedMessage[Any]
Stored = ffi.FfiMessage  # a row of the SDK's database


def struct[T](kind: type[T], **fields: Any) -> T:
    """A native record. Its fields have no defaults, so those not given are None."""
    return kind(**_blank(cast(Hashable, kind)) | fields)


def moment(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def decode(client: Client, stored: Stored) -> Message:
    return client._decode_message(stored)


def core(client: Client) -> Any:
    return client._client


def handle(chat: Conversation) -> Any:
    return chat._ffi


def find(client: Client, message_id: bytes) -> Stored | None:
    """A message of any of the client's chats."""
    try:
        stored: Stored = core(client).message(message_id)
    except ffi.FfiError:
        return None
    return stored


def delete_local(client: Client, message_ids: Iterable[str]) -> None:
    """From the SDK's database alone: nobody else's copy is touched. This blocks."""
    for message_id in message_ids:
        with suppress(ValueError):  # an id that the owner's code made up
            core(client).delete_message(bytes.fromhex(message_id))


async def history(chat: Conversation, after_ns: int = 0, **filters: Any) -> AsyncIterator[Stored]:
    """What the SDK's database holds of a chat, in the node's order.

    Never go by `inserted_at_ns`: it counts the seconds of the minute twice, so it runs backwards every minute.
    """
    last_page: set[bytes] = set()
    while True:
        page = await _query(chat, sent_after_ns=after_ns, limit=_PAGE + len(last_page), **filters)
        unseen = [stored for stored in page if stored.id not in last_page]
        for stored in unseen:
            yield stored
        if len(unseen) < _PAGE:
            return
        after_ns = page[-1].sent_at_ns - 1
        last_page = {stored.id for stored in page if stored.sent_at_ns > after_ns}


async def newest_ns(chat: Conversation) -> int:
    found = await _query(chat, limit=1, direction=ffi.FfiDirection.DESCENDING)
    return found[0].sent_at_ns if found else 0


async def oldest_ns(chat: Conversation) -> int:
    found = await _query(chat, limit=1)
    return found[0].sent_at_ns if found else 0


def untyped_history(chat: Conversation, after_ns: int) -> AsyncIterator[Stored]:
    """Deletions, and whatever else the native filter has no type for."""
    return history(chat, after_ns, exclude_content_types=_KNOWN_TYPES)


async def updates(chat: Conversation, after_ns: int) -> AsyncIterator[tuple[int, ffi.FfiGroupUpdated]]:
    async for stored in history(chat, after_ns, content_types=[ffi.FfiContentType.GROUP_UPDATED]):
        if is_update(stored):
            yield stored.sent_at_ns, decode(chat._client, stored).content


def is_update(stored: Stored) -> bool:
    """Any member can send a message of the type `group_updated`. Only a real commit has this kind."""
    return stored.kind is ffi.FfiConversationMessageKind.MEMBERSHIP_CHANGE


def is_active(chat: Conversation) -> bool:
    """False once the bot was removed."""
    return bool(handle(chat).is_active())


def is_denied(chat: Conversation) -> bool:
    return bool(handle(chat).consent_state() is ffi.FfiConsentState.DENIED)


def is_from_this_installation(client: Client, stored: Stored) -> bool:
    return bool(core(client).enriched_message(stored.id).sender_installation_id() == client.installation_id)


async def sync(chat: Conversation) -> None:
    """Fetch all that the node has for this chat. One native sync reads 100 envelopes at most."""
    before = None
    while is_active(chat):
        cursor = (await handle(chat).conversation_debug_info()).cursor
        if (reached := {(each.originator_id, each.sequence_id) for each in cursor}) == before:
            return
        before = reached
        await handle(chat).sync()


async def twins(chat: Conversation) -> list[Dm]:
    """The other DMs with the same peer. Their messages are listed as this one's, but synced apart."""
    found = await handle(chat).find_duplicate_dms() if isinstance(chat, Dm) else []
    return [Dm(chat._client, each) for each in found]


async def epoch(chat: Conversation) -> int:
    """It grows with every change of members."""
    return int((await handle(chat).conversation_debug_info()).epoch)


async def expiry(chat: Conversation, stored: Stored) -> datetime | None:
    """When a disappearing message is due to go. The SDK counts from receipt, which downtime would put off."""
    if stored.expire_at_ns is None:
        return None
    timer_ns = await _timer_at(chat, stored.sent_at_ns)
    return moment(min(stored.expire_at_ns, stored.sent_at_ns + timer_ns) if timer_ns else stored.expire_at_ns)


async def _timer_at(chat: Conversation, sent_ns: int) -> int:
    settings = handle(chat).conversation_message_disappearing_settings()
    async for _, update in updates(chat, sent_ns):
        for change in update.metadata_field_changes:
            if change.field_name == _TIMER_FIELD:
                return int(change.old_value or 0)
    return int(settings.in_ns) if settings else 0


async def _query(chat: Conversation, **filters: Any) -> list[Stored]:
    # Until it is published, a message of the bot's own carries this machine's time.
    options = struct(ffi.FfiListMessagesOptions, delivery_status=ffi.FfiDeliveryStatus.PUBLISHED, **filters)
    found: list[Stored] = await handle(chat).find_messages(options)
    return found


@cache
def _blank(kind: Any) -> dict[str, None]:
    return dict.fromkeys(inspect.signature(kind).parameters)
