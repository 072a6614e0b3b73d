"""Items as columns, so that a thousand can be scored at once and only the winners decoded."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from memory_plugin.model.items import Chat, Item
from memory_plugin.providers.vectors import Packed, width_of
from memory_plugin.storage.rows import Row, decode_body, to_item

NUMBERS = Row._fields[: Row._fields.index("content_id")]
LABELS = ("kind", "author", "subject", "thread_id")

# A fetched row is a `Row`, then its packed terms and its packed vector.
_ID, _AT, _KEY, _AUTHOR, _BODY = map(Row._fields.index, ("id", "at", "key", "author", "body"))
_TERMS, _VECTOR = len(Row._fields), len(Row._fields) + 1
_in_time = itemgetter(_AT, _ID)
_BYTES_A_ROW = 1300  # the tuple, its small objects and perhaps its item
_BYTES_A_NAME = 200

type Names = dict[str, tuple[str | None, str | None]]  # each person's display name and username


def label_code(label: str | None) -> int:
    """What stands for a kind, a person or a thread in a column. Good within this process only."""
    return hash(label)


@dataclass(frozen=True)
class ItemColumns:
    """Never changed once made, but for its caches, so threads share it freely."""

    rows: list[Any]  # in order of time, each with the fields of a `Row`
    numbers: NDArray[np.float64]  # a line for each of NUMBERS; NaN for None
    labels: NDArray[np.int64]  # a line for each of LABELS
    terms: NDArray[np.int32]  # every item's, end to end
    sizes: NDArray[np.int64]  # how many of them each item has
    vectors: Packed
    names: Names  # on each author's newest item
    text_bytes: int
    picked: bool = False  # from long-term memory, for one query
    decoded: dict[int, Item] = field(default_factory=dict)  # the items that reads have shown, by id

    @classmethod
    def of(cls, fetched: Sequence[Any], width: int | None = None, *, picked: bool = False) -> Self:
        rows = sorted(fetched, key=_in_time)
        columns = list(zip(*rows, strict=True)) or [()] * (_VECTOR + 1)
        labels = [list(map(hash, columns[Row._fields.index(name)])) for name in LABELS]
        # A learnt item bears no username, so a message goes before it.
        newest = dict(zip(columns[_AUTHOR], columns[_BODY], strict=True))
        newest.update(compress(zip(columns[_AUTHOR], columns[_BODY], strict=True), columns[_KEY]))
        terms = np.frombuffer(b"".join(columns[_TERMS]), np.int32)
        ends = np.fromiter(map(len, columns[_TERMS]), np.int64, len(rows)).cumsum() // 4
        of_text = np.flatnonzero(terms & 1 == 0)  # the others are of the author's name
        return cls(
            rows=[row[:_TERMS] for row in rows],
            numbers=np.array(columns[: len(NUMBERS)], np.float64),
            labels=np.array(labels, np.int64),
            terms=terms[of_text],
            sizes=np.diff(of_text.searchsorted(ends), prepend=0),
            vectors=Packed.of(columns[_VECTOR], width),
            names={author: _names_in(decode_body(body)) for author, body in newest.items() if author},
            text_bytes=sum(map(len, columns[_BODY])),
            picked=picked,
        )

    def updated(self, changed: Sequence[Any], most: int) -> Self:
        """With rows added or replaced, and the oldest dropped. Only the end, from the first change, is rebuilt."""
        changed_ids = {row[_ID] for row in changed}
        cut = bisect_left(self.rows, min(map(_in_time, changed)), key=_in_time)
        end = [*(row for row in self._as_fetched(cut) if row[_ID] not in changed_ids), *changed]
        drop = max(cut + len(end) - most, 0)
        width = width_of(row[_VECTOR] for row in changed) or self.vectors.width
        if drop >= cut or width != self.vectors.width or len(self.names) > most * 5 // 4:
            return self.of(sorted([*self._as_fetched(0, cut), *end], key=_in_time)[drop:], width)
        tail, kept = self.of(end, width), slice(drop, cut)
        kept_terms = slice(int(self.sizes[:drop].sum()), int(self.sizes[:cut].sum()))
        gone = sum(len(row[_BODY]) for row in self.rows[:drop] + self.rows[cut:])
        decoded = self.decoded.copy()
        for item_id in (*changed_ids, *(row[_ID] for row in self.rows[:drop])):
            decoded.pop(item_id, None)
        return type(self)(
            rows=self.rows[kept] + tail.rows,
            numbers=np.concatenate([self.numbers[:, kept], tail.numbers], axis=1),
            labels=np.concatenate([self.labels[:, kept], tail.labels], axis=1),
            terms=np.concatenate([self.terms[kept_terms], tail.terms]),
            sizes=np.concatenate([self.sizes[kept], tail.sizes]),
            vectors=self.vectors.spliced(kept, tail.vectors),
            names=merged_names(self.names, tail.names),
            text_bytes=self.text_bytes - gone + tail.text_bytes,
            decoded=decoded,
        )

    def since(self, moment: float | None) -> Self:
        """Without what came, or was learnt from what came, before that moment."""
        if moment is None or (kept := np.minimum(self.number("at"), self.number("since")) >= moment).all():
            return self
        rows, vectors = list(compress(self.rows, kept.tolist())), self.vectors
        authors, passages = set(map(itemgetter(_AUTHOR), rows)), kept[vectors.passage_rows]
        return replace(
            self,
            rows=rows,
            numbers=self.numbers[:, kept],
            labels=self.labels[:, kept],
            terms=self.terms[kept.repeat(self.sizes)],
            sizes=self.sizes[kept],
            vectors=Packed(
                vectors.steps[kept],
                vectors.scales[kept],
                vectors.passage_steps[passages],
                vectors.passage_scales[passages],
                (kept.cumsum() - 1)[vectors.passage_rows[passages]],
            ),
            names={author: name for author, name in self.names.items() if author in authors},
        )

    def row(self, index: int) -> Row:
        return Row._make(self.rows[index])

    def item(self, index: int, chats: Mapping[int, Chat]) -> Item:
        if (item := self.decoded.get(self.rows[index][_ID])) is None:
            row = self.row(index)
            item = self.decoded[row.id] = to_item(row, chats[row.chat_id].key)
        return item

    def number(self, name: str) -> NDArray[np.float64]:
        column: NDArray[np.float64] = self.numbers[NUMBERS.index(name)]
        return column

    @cached_property
    def first_expiry(self) -> float:
        return float(np.fmin.reduce(self.number("expires_at"), initial=np.inf))

    @property
    def weight(self) -> int:
        """Roughly its bytes in RAM."""
        small_objects = _BYTES_A_ROW * (len(self.rows) + 2) + _BYTES_A_NAME * len(self.names)
        return self.vectors.nbytes + self.terms.nbytes + self.text_bytes + small_objects

    def _as_fetched(self, start: int, stop: int | None = None) -> Iterator[tuple[Any, ...]]:
        begin = int(self.sizes[:start].sum())
        for index, row in enumerate(self.rows[start:stop], start):
            end = begin + self.sizes.item(index)
            yield *row, self.terms[begin:end].tobytes(), self.vectors.blob(index)
            begin = end


def merged_names(older: Names, newer: Names) -> Names:
    """The newer ones hold, unless they only lack a username, as those from learnt items do."""
    known = {
        person
        for person in newer.keys() & older.keys()
        if newer[person] in ((older[person][0], None), (None, None))
    }
    return older | {person: name for person, name in newer.items() if person not in known}


def _names_in(body: dict[str, Any]) -> tuple[str | None, str | None]:
    return body.get("name"), body.get("username")
