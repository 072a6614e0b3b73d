"""The spam check, in two stages: by characters as a message is stored, and by meaning once it is embedded.

Times are the messages' own, so a backlog that arrives at once is judged as it was said.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from sqlalchemy import bindparam, select

from memory_plugin.intake.spam import repeats
from memory_plugin.intake.spam.repeats import COMPARED_MESSAGES, WINDOW_SECONDS, Likeness, Said
from memory_plugin.intake.spam.score import SpamScore
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat, Item, Kind, Learning, Status
from memory_plugin.providers import vectors
from memory_plugin.storage import chats, deriving, marks, removal, writing
from memory_plugin.storage.rows import ALIVE, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql.prepared import Prepared
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

EXEMPT_UNTIL = "exempt_until"  # a mark on a member who was found to be a moderator

_LATEST = (
    select(items.c.id)
    .where(
        items.c.chat_id == bindparam("chat"),
        items.c.author == bindparam("person"),
        items.c.at.between(bindparam("start"), bindparam("end")),
        items.c.id + 0 < bindparam("item"),
        items.c.kind == Kind.MESSAGE.value,
        ALIVE,
    )
    .order_by(items.c.at.desc(), items.c.id.desc())
)
_EARLIER = Prepared(
    _LATEST.add_columns(items.c.at, contents.c.data).select_from(WITH_CONTENTS).limit(COMPARED_MESSAGES)
)
_VECTORS = Prepared(
    _LATEST.add_columns(contents.c.data)
    .join(contents, contents.c.id == items.c.vector_id)
    .limit(COMPARED_MESSAGES + 1)
)


def check_characters(
    tx: Transaction, chat: Chat, person: str, standing: SpamScore, item_id: int, said: Said
) -> tuple[bool, SpamScore]:
    """Whether the message just stored is spam, and its author's standing after it."""
    if alike := _alike(said, _earlier(tx, chat.id, person, item_id, said.at)):
        return True, _count_as_spam(tx, chat, person, standing, item_id, said.at, alike)
    if standing.spam_score:
        standing = standing.after_clean(said.at)
        chats.change_member(tx, chat.id, person, **asdict(standing))
    return False, standing


async def check_meaning(store: Store, embedded: Sequence[Item]) -> None:
    judged = sorted(filter(_is_judged, embedded), key=lambda item: item.id)
    if judged and (found := await store.db.read(_find_paraphrases, judged)):
        await store.db.write(_count_paraphrases, found)


def _is_judged(item: Item) -> bool:
    is_exempt = item.details.get("spam_exempt") or item.details.get("imported")
    return item.kind is Kind.MESSAGE and len(item.text) >= repeats.SENTENCE and not is_exempt


def _find_paraphrases(tx: Transaction, judged: Sequence[Item]) -> list[tuple[Item, list[int]]]:
    found = []
    for item in judged:
        at = item.at.timestamp()
        rows = tx.rows(
            _VECTORS,
            chat=item.chat_id,
            person=item.author,
            item=item.id + 1,
            start=at - WINDOW_SECONDS,
            end=at,
        )
        packed = dict(rows)
        if not (own := packed.pop(item.id, None)) or not packed:
            continue
        similar = vectors.Packed.of(list(packed.values()), len(own)).cosines(vectors.unpack([own])[0])
        cosines = dict(zip(packed, similar.tolist(), strict=True))
        if max(cosines.values()) < repeats.SAME_MEANING_ON_AVERAGE:
            continue
        said = Said(item.text, item.at.timestamp())
        earlier = _earlier(tx, item.chat_id, str(item.author), item.id, said.at)
        ids = [old_id for old_id in earlier if old_id in cosines]
        positions = repeats.find_paraphrased(said, [earlier[i] for i in ids], [cosines[i] for i in ids])
        if positions and not _alike(said, earlier):  # or the first stage has counted it
            found.append((item, [ids[position] for position in positions]))
    return found


def _count_paraphrases(tx: Transaction, found: Sequence[tuple[Item, list[int]]]) -> None:
    for item, paraphrased in found:
        person, at = str(item.author), item.at.timestamp()
        if not deriving.inheritance_of(tx, [item.id]):
            continue  # erased meanwhile
        standing = SpamScore.of(chats.ensure_member(tx, item.chat_id, person))
        if standing.scored_at - at > WINDOW_SECONDS:
            continue  # an old message, embedded again by a new model
        if standing.is_blocked(at):
            _hide(tx, [item.id, *paraphrased])
        else:
            alike = dict.fromkeys(paraphrased, Likeness.VARIANT)
            _count_as_spam(tx, chats.by_id(tx, item.chat_id), person, standing, item.id, at, alike)


def _earlier(tx: Transaction, chat_id: int, person: str, item_id: int, at: float) -> dict[int, Said]:
    rows = tx.rows(_EARLIER, chat=chat_id, person=person, item=item_id, start=at - WINDOW_SECONDS, end=at)
    return {old_id: Said(decode_body(body).get("text", ""), old_at) for old_id, old_at, body in rows}


def _alike(said: Said, earlier: Mapping[int, Said]) -> dict[int, Likeness]:
    compared = ((old_id, repeats.compare_characters(said, old)) for old_id, old in earlier.items())
    return {old_id: likeness for old_id, likeness in compared if likeness is not Likeness.DISTINCT}


def _count_as_spam(
    tx: Transaction,
    chat: Chat,
    person: str,
    standing: SpamScore,
    item_id: int,
    at: float,
    alike: Mapping[int, Likeness],
) -> SpamScore:
    """Of a few copies the newest counts. Once they add up to a flood, none does."""
    is_moderator = tx.now < (marks.get(tx, chat.id, person, EXEMPT_UNTIL) or 0)
    standing = standing.after_spam(at, in_dm=chat.place == Place.DM, may_block=not is_moderator)
    chats.change_member(tx, chat.id, person, **asdict(standing))
    if standing.is_blocked(at):
        removal.delete_learnt_from(tx, [item_id, *alike])
        _hide(tx, [item_id, *alike])
    elif copies := [old_id for old_id, likeness in alike.items() if likeness is Likeness.COPY]:
        _hide(tx, copies)
    return standing


def _hide(tx: Transaction, item_ids: Sequence[int]) -> None:
    writing.change(tx, item_ids, status=int(Status.SPAM), learning=int(Learning.DONE))
