"""The spam check, in two stages: by characters as a message is stored, and by meaning once it is embedded.

Times are the messages' own, so a backlog that arrives at once is judged as it was said.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from memory_plugin.intake.spam import adverts, repeats
from memory_plugin.intake.spam.repeats import Said
from memory_plugin.intake.spam.score import SpamScore
from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import Chat, Item, Kind, Receipt
from memory_plugin.providers import vectors
from memory_plugin.storage import chats, deriving, embedding_queue, erasing, marks, spam
from memory_plugin.storage.chats import Member
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

EXEMPT_UNTIL = "exempt_until"  # a mark on a member who was found to be a moderator


class _Suspect(NamedTuple):
    """A message whose meaning is close to that of an earlier one."""

    item: Item
    said: Said
    vector: vectors.Vector
    earlier: dict[int, Said]
    cosines: dict[int, float]


def receipt_for(member: Member, at: float) -> Receipt:
    """For a message that is not stored: its author's score, and whether they are blocked."""
    if not (member.spam_score or member.blocked_until):
        return Receipt(False)
    score = SpamScore.of(member)
    return Receipt(False, is_blocked=score.is_blocked(at), spam_score=score.score(at))


def check_characters(
    tx: Transaction, chat: Chat, person: str, member: Member, item_id: int, said: Said
) -> Receipt:
    """For the message just stored: whether it is spam, and its author's score after it."""
    in_dm, earlier = chat.place == Place.DM, _earlier(tx, chat.id, person, item_id, said.at)
    compare = repeats.is_flood if in_dm else repeats.is_repeat
    alike = {old_id: old for old_id, old in earlier.items() if compare(said, old)}
    if is_spam := bool(alike) and not _answers_bot(tx, chat.id, item_id, said, max(earlier)):
        score = _count_as_spam(tx, chat, person, SpamScore.of(member), item_id, said, alike)
    elif member.spam_score:
        score = SpamScore.of(member).after_clean(said.at, in_dm=in_dm)
        chats.change_member(tx, chat.id, person, **asdict(score))
    else:
        return Receipt(True, item_id=item_id)
    return Receipt(True, is_spam, score.is_blocked(said.at), score.score(said.at), item_id)


def after_edit(
    tx: Transaction, chat_id: int, person: str, item_id: int, was: Said, *, is_hidden: bool
) -> None:
    """Once either of two copies is edited, the hidden one is a copy no more. What a block hid stays hidden."""
    if was.at < chats.ensure_member(tx, chat_id, person).blocked_until:
        return
    earlier = _earlier(tx, chat_id, person, item_id, was.at)
    copies = [old_id for old_id, old in earlier.items() if old.text == was.text]
    spam.show(tx, [item_id] if is_hidden else copies[:1])


async def check_meaning(store: Store, embedded: Sequence[Item]) -> None:
    judged = sorted(filter(_is_judged_by_meaning, embedded), key=lambda item: item.id)
    if judged and (suspects := await store.db.read(_find_suspects, judged)):
        direction = await adverts.direction(store.embeddings)
        await store.db.write(_judge_suspects, suspects, direction)


def _is_judged_by_meaning(item: Item) -> bool:
    """Not in a DM, where only a flood counts, and nobody rewords faster than they type."""
    is_exempt = item.details.get("spam_exempt") or item.details.get("imported")
    in_group = item.home != dm_key(str(item.author))
    return item.kind is Kind.MESSAGE and in_group and len(item.text) >= repeats.SENTENCE and not is_exempt


def _find_suspects(tx: Transaction, judged: Sequence[Item]) -> list[_Suspect]:
    found, judged_before = [], embedding_queue.replaced_up_to(tx)  # a new embedder sees those again
    for item in (item for item in judged if item.id > judged_before):
        person, said = str(item.author), Said(item.text, item.at.timestamp())
        packed = spam.latest_vectors(tx, item.chat_id, person, item.id, said.at)
        if not (own := packed.pop(item.id, None)) or not packed:
            continue
        matrix = vectors.unpack([own, *packed.values()])
        cosines = dict(zip(packed, (matrix[1:] @ matrix[0]).tolist(), strict=True))
        if max(cosines.values()) < repeats.SAME_MEANING_ON_AVERAGE:
            continue
        earlier = _earlier(tx, item.chat_id, person, item.id, said.at)
        is_counted = any(repeats.is_repeat(said, old) for old in earlier.values())
        if earlier and not (is_counted or _answers_bot(tx, item.chat_id, item.id, said, max(earlier))):
            found.append(_Suspect(item, said, matrix[0], earlier, cosines))
    return found


def _judge_suspects(tx: Transaction, suspects: Sequence[_Suspect], advert_direction: vectors.Vector) -> None:
    for item, said, vector, earlier, cosines in suspects:
        if not said.wording.is_advert and vector @ advert_direction >= adverts.THRESHOLD:
            # Only its meaning shows it to be an advert, which no pause between repeats excuses.
            earlier = {old_id: Said(old.text, said.at) for old_id, old in earlier.items()}
        alike = {old_id: old for old_id, old in earlier.items() if repeats.is_repeat(said, old)}
        alike |= repeats.find_paraphrased(said, earlier, cosines)
        if not alike or len(deriving.inheritance_of(tx, [item.id, *alike])) <= len(alike):
            continue  # nothing, or erased meanwhile
        person = str(item.author)
        score = SpamScore.of(chats.ensure_member(tx, item.chat_id, person))
        if score.is_blocked(said.at):
            spam.hide(tx, [item.id, *alike])
        else:
            _count_as_spam(tx, chats.by_id(tx, item.chat_id), person, score, item.id, said, alike)


def _earlier(tx: Transaction, chat_id: int, person: str, item_id: int, at: float) -> dict[int, Said]:
    found = spam.earlier_messages(tx, chat_id, person, item_id, at)
    return {old_id: Said(*old) for old_id, old in found.items()}


def _answers_bot(tx: Transaction, chat_id: int, item_id: int, said: Said, previous_id: int) -> bool:
    """Whether it replies to the bot, or the bot has said something new since its author's last message."""
    if spam.replies_to_bot(tx, item_id):
        return True
    replies = spam.latest_replies(tx, chat_id, item_id, said.at)
    is_news = max(replies, default=0) > previous_id and len(set(replies.values())) == len(replies)
    return is_news and not said.wording.is_advert


def _count_as_spam(
    tx: Transaction,
    chat: Chat,
    person: str,
    score: SpamScore,
    item_id: int,
    said: Said,
    alike: Mapping[int, Said],
) -> SpamScore:
    """Of true copies the newest counts. A block hides the whole flood, where a moderator can bring it back."""
    in_dm = chat.place == Place.DM
    is_moderator = tx.now < (marks.get(tx, chat.id, person, EXEMPT_UNTIL) or 0)
    score = score.after_spam(said.at, in_dm=in_dm, may_block=not is_moderator)
    chats.change_member(tx, chat.id, person, **asdict(score))
    if score.is_blocked(said.at) and not in_dm:
        erasing.delete_learnt_from(tx, [item_id, *alike])
        spam.hide(tx, [item_id, *alike])
    elif copies := [old_id for old_id, old in alike.items() if old.text == said.text]:
        spam.hide(tx, spam.in_same_place(tx, item_id, copies))
    return score
