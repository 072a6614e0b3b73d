"""What a node keeps: every envelope that was published, in order. It checks no signature."""

import time
from collections import defaultdict
from heapq import merge
from typing import NamedTuple

from xmtp_memory.testing.wire import at, every, pack

_COMMITS = 0
# By a topic's first byte: group messages, welcomes, identity updates, key packages.
_ORIGINATORS = {0: 10, 1: 11, 2: 1, 3: 13}
_MLS_PUBLIC_MESSAGE, _MLS_COMMIT = 1, 3


class Entry(NamedTuple):
    sequence: int
    originator: int
    envelope: bytes


class Ledger:
    def __init__(self) -> None:
        self.length = 0
        self.inbox_by_address: dict[bytes, bytes] = {}
        self._by_topic: defaultdict[bytes, list[Entry]] = defaultdict(list)
        self._latest_ns = 0

    def append(self, client_envelope: bytes) -> None:
        topic = at(client_envelope, 1, 2)
        originator = _COMMITS if _is_commit(at(client_envelope, 2, 1, 1)) else _ORIGINATORS[topic[0]]
        self.length += 1
        self._latest_ns = max(time.time_ns(), self._latest_ns + 1)  # clients sort by it
        stamped = pack(
            (1, originator), (2, self.length), (3, self._latest_ns), (4, pack((1, client_envelope)))
        )
        self._by_topic[topic].append(Entry(self.length, originator, pack((1, stamped))))
        self._note_new_inbox(at(client_envelope, 5))

    def matching(self, query: bytes, after: int = 0) -> list[bytes]:
        """The envelopes on the query's topics that lie past its cursor, and past the sequence `after`."""
        cursor = {at(pair, 1, default=0): at(pair, 2, default=0) for pair in every(at(query, 3), 1)}
        entries = merge(*(self._by_topic[topic] for topic in set(every(query, 1))))
        return [
            each.envelope for each in entries if each.sequence > max(after, cursor.get(each.originator, 0))
        ]

    def newest(self, topic: bytes) -> bytes | None:
        return entries[-1].envelope if (entries := self._by_topic[topic]) else None

    def _note_new_inbox(self, identity_update: bytes) -> None:
        for action in every(identity_update, 1):
            if address := at(action, 1, 1):
                self.inbox_by_address[address.lower()] = at(identity_update, 3)


def _is_commit(mls: bytes) -> bool:
    """An MLS message is: version (2 bytes), format (2), group id (1 + n), epoch (8), content type."""
    return bool(mls) and (mls[3] == _MLS_PUBLIC_MESSAGE or mls[5 + mls[4] + 8] == _MLS_COMMIT)
