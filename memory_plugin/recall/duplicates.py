"""Drops the hits that would only say again what a better one says."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from memory_plugin.index.candidates import Candidates
from memory_plugin.model.items import Item
from memory_plugin.recall.timeline import Indices

_WORD = re.compile(r"\w+|[?+−-](?=\d|$)")
_MAX_ECHOES = 3  # different people saying the same: who says it matters, up to a point


def distinct(pool: Candidates, rows: Indices, *, prefer_newest: bool) -> Iterator[tuple[int, Item]]:
    """Each ranked row with the item to show for it: the newest, where its author said it again.

    Only case, spacing and punctuation may differ. Vectors cannot tell "turn it on" from "turn it off".
    """
    prints = pool.fingerprints[rows]
    ordered = np.sort(prints)
    shared = set(ordered[1:][ordered[1:] == ordered[:-1]].tolist()) - {0}
    speakers: defaultdict[object, set[object]] = defaultdict(set)

    @cache
    def read(row: int) -> tuple[Item, object, object]:
        item = pool.item(row)
        wording = pool.fingerprints[row], *_WORD.findall(item.text.casefold())
        return item, wording, (item.author, item.subject, item.kind, item.superseded_at)

    for row, fingerprint in zip(map(int, rows), map(int, prints), strict=True):
        if fingerprint not in shared:
            yield row, pool.item(row)
            continue
        item, wording, speaker = read(row)
        if speaker not in speakers[wording] and len(speakers[wording]) < _MAX_ECHOES:
            speakers[wording].add(speaker)
            if prefer_newest:
                twins = rows[prints == fingerprint]
                newest_first = twins[np.lexsort((-pool.ids[twins], -pool.times[twins]))].tolist()
                item = next(read(twin)[0] for twin in newest_first if read(twin)[1:] == (wording, speaker))
            yield row, item
