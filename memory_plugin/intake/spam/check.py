"""The spam check, in two stages: by characters as a message is stored, and by meaning once it is embedded.

Times are the messages' own, so a backlog that arrives at once is judged as it was said.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from memory_plugin.intake.spam import repeats
from memory_plugin.intake.spam.repeats import Said
from memory_plugin.intake.spam.score import SpamScore
from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import Chat, Item, Kind
from memory_plugin.providers import vectors
from memory_plugin.storage import chats, deriving, marks, removal, spam
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

EXEMPT_UNTIL = "exempt_until"  # a mark on a member who was found to be a moderator


def check_characters(
    tx: Transaction, chat: Chat, person: str, score: SpamScore, item_id: int, said: Said
) -> tuple[bool, SpamScore]:
    """Whether the message just stored is spam, and its author's score after it."""
    in_dm, earlier = chat.place == Place.DM, _earlier(tx, chat.id, person, item_id, said.at)
    compare = repeats.is_flood if in_dm else repeats.is_repeat
    alike = {old_id: old for old_id, old in earlier.items() if compare(said, old)}
    if alike and not _answers_bot(tx, chat.id, item_id, said, max(earlier)):
        return True, _count_as_spam(tx, chat, person, score, item_id, said, alike)
    if score.spam_score:
        score = score.after_clean(said.at, in_dm=in_dm)
        chats.change_member(tx, chat.id, person, **asdict(score))
    return False, score


async def check_meaning(store: Store, embedded: Sequence[Item]) -> None:
    judged = sorted(filter(_is_judged_by_meaning, embedded), key=lambda item: item.id)
    if judged and (found := await store.db.read(_find_paraphrases, judged)):
        await store.db.write(_count_paraphrases, found)


def _is_judged_by_meaning(item: Item) -> bool:
    """Not in a DM, where only a flood counts, and nobody rewords faster than they type."""
    is_exempt = item.details.get("spam_exempt") or item.details.get("imported")
    in_group = item.home != dm_key(str(item.author))
    return item.kind is Kind.MESSAGE and in_group and len(item.text) >= repeats.SENTENCE and not is_exempt


def _find_paraphrases(tx: Transaction, judged: Sequence[Item]) -> list[tuple[Item, dict[int, Said]]]:
    found = []
    for item in judged:
        person, said = str(item.author), Said(item.text, item.at.timestamp())
        packed = spam.latest_vectors(tx, item.chat_id, person, item.id, said.at)
        if not (own := packed.pop(item.id, None)) or not packed:
            continue
        similar = vectors.Packed.of(list(packed.values()), len(own)).cosines(vectors.unpack([own])[0])
        cosines = dict(zip(packed, similar.tolist(), strict=True))
        if max(cosines.values()) < repeats.SAME_MEANING_ON_AVERAGE:
            continue
        earlier = _earlier(tx, item.chat_id, person, item.id, said.at)
        if any(repeats.is_repeat(said, old) for old in earlier.values()):
            continue  # the first stage has judged it
        alike = repeats.find_paraphrased(said, earlier, cosines)
        if alike and not _answers_bot(tx, item.chat_id, item.id, said, max(earlier)):
            found.append((item, alike))
    return found


def _count_paraphrases(tx: Transaction, found: Sequence[tuple[Item, dict[int, Said]]]) -> None:
    for item, alike in found:
        person, said = str(item.author), Said(item.text, item.at.timestamp())
        if not deriving.inheritance_of(tx, [item.id]):
            continue  # erased meanwhile
        score = SpamScore.of(chats.ensure_member(tx, item.chat_id, person))
        if score.scored_at - said.at > spam.WINDOW_SECONDS:
            continue  # an old message, embedded again by a new model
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
        removal.delete_learnt_from(tx, [item_id, *alike])
        spam.hide(tx, [item_id, *alike])
    elif copies := [old_id for old_id, old in alike.items() if old.text == said.text]:
        spam.hide(tx, spam.in_same_place(tx, item_id, copies))
    return score
