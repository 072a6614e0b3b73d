"""Usefulness, as the sum of people's votes."""

from collections.abc import Sequence

from sqlalchemy import and_, delete, insert, or_, select

from memory_plugin.model.items import START_USEFULNESS, Item, Kind
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading, writing
from memory_plugin.storage.rows import CURRENT, IS_LEARNT, IS_SPOKEN
from memory_plugin.storage.sql.schema import items, votes
from memory_plugin.storage.sql.session import Transaction

MAX_USEFULNESS = 2 * START_USEFULNESS


def cast(tx: Transaction, rated: Sequence[Item], person: str, way: str, value: float) -> int:
    """Replace this person's vote of this way on each item, and return how many that moved. 0 withdraws."""
    theirs = votes.c.person == person, votes.c.way == way
    earlier = select(votes.c.item_id, votes.c.value).where(
        *theirs, votes.c.item_id.in_([each.id for each in rated])
    )
    before = {row.item_id: row.value for row in tx.execute(earlier)}
    moved = 0
    for item in rated:
        without = item.usefulness - before.get(item.id, 0)
        usefulness = round(min(max(without + value, 0), MAX_USEFULNESS), 6)
        if usefulness != item.usefulness:
            tx.execute(delete(votes).where(*theirs, votes.c.item_id == item.id))
            if value:  # only what took effect is kept, so that withdrawing it at either end is exact
                tx.execute(
                    insert(votes),
                    {"item_id": item.id, "person": person, "way": way, "value": usefulness - without},
                )
            writing.change(tx, [item.id], usefulness=usefulness, used_at=tx.now)
            moved += 1
    return moved


def most_useful(tx: Transaction, grants: Sequence[Grant], limit: int) -> list[Item]:
    """Learnt items that still hold and are no less useful than at first, and messages that were voted up."""
    is_learnt = and_(IS_LEARNT, items.c.kind != Kind.TOPIC.value, CURRENT)
    qualifies = or_(
        items.c.usefulness > START_USEFULNESS, and_(is_learnt, items.c.usefulness == START_USEFULNESS)
    )
    best = (
        select(items.c.id)
        .where(reading.visible(tx, grants), qualifies, or_(is_learnt, IS_SPOKEN))
        .order_by(items.c.usefulness.desc(), items.c.at.desc(), items.c.id)
    )
    return reading.by_ids(tx, grants, tx.execute(best.limit(limit)).scalars().all())
