"""Chooses what goes under each heading of a context, and how the budget is shared."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, groupby, islice

from memory_plugin.index.candidates import Candidates
from memory_plugin.language.dates import ASKS
from memory_plugin.model.identity import PlatformIdentity, dm_key
from memory_plugin.model.items import BOT, PERSON_PROFILES, SPOKEN, Item, Kind
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import Persona
from memory_plugin.model.text import safe_name, safe_text
from memory_plugin.recall.background import Background
from memory_plugin.recall.lines import SHORTEST_EXCERPT, BudgetedText, Labels, excerpt
from memory_plugin.recall.results import Hit, MemoryContext, Quote
from memory_plugin.recall.timeline import Timeline

# What changes least comes first, so that a provider can cache the start of the prompt.
HEADINGS = (
    PERSONA := "## Your Persona",
    TODAY := "## Today",
    SPEAKER := "## About the Speaker",
    SHARED := "## Speaker's Personal Context (shareable)",
    GROUP := "## About the Group",
    PEOPLE := "## People Involved",
    KNOWLEDGE := "## Reference Knowledge",
    GROUP_KNOWLEDGE := "## Group Knowledge",
    MEMORIES := "## Memories",
    SUMMARIES := "## Conversation Summaries",
    EARLIER := "## Relevant Earlier Messages",
    RECENT := "## Recent Messages",
    REPLIED_TO := "## Message Being Replied To",
    QUOTED := "## Quoted Message",
    FORWARDED := "## Forwarded Message",
)
_QUOTE_HEADINGS = {"reply": REPLIED_TO, "quote": QUOTED, "forward": FORWARDED}
_STANDING, _SHARED_ITEMS, _SPARE_FACTS = 12, 5, 30
_LONG_LINE = 400  # characters that a text may always take; in a larger budget, a sixth of it
_LABEL_ROOM = 120  # for a line's label, its date and its heading
_BUDGET_PER_MATCH = 150  # so 40 matching messages at most by default, however short they are
_SCORE_RANGE = 8  # a match that scores this much less than the best is not worth its tokens
_EXPLAINED = 5  # the best matches, which come with the neighbours that explain them
_FEW_TERMS = 6
_JUST_SAID = 3600  # seconds


class Composer:
    """Each step takes a share of the room that the steps before it left."""

    def __init__(
        self,
        candidates: Candidates,
        background: Background,
        reader: Reader,
        identity: PlatformIdentity,
        budget: int,
    ) -> None:
        self._candidates, self._background, self._reader, self._identity = (
            candidates,
            background,
            reader,
            identity,
        )
        self.timeline = Timeline(candidates, background.current_id)
        self._now, self._budget = candidates.query.now, budget
        own_name = {identity.person: (identity.name, identity.username)} if identity.name else {}
        labels = Labels(candidates.names | own_name, candidates.audience, self._now.tzinfo, self._now.date())
        self._text = BudgetedText(HEADINGS, budget, labels)
        self._longest = max(budget // 6, _LONG_LINE)
        self._standing_ids: list[int] = []
        self._cut: list[Item] = []
        self._hits: list[Hit] = []

    def add_background(self, persona: Persona | None, involved: Sequence[str], quote: Quote | None) -> None:
        background, text = self._background, self._text
        write_persona(text, persona)
        if self.timeline.size and text.room > 4 * _LABEL_ROOM:
            text.write(TODAY, "", text.labels.today(), text.room)
        if background.has_learnt:
            self._fill(0.12, background.profiles(self._reader.person), SPEAKER)
        self._standing_ids += self._fill(0.25, background.about_speaker(), SPEAKER, _STANDING)
        if background.has_learnt:
            if not self._reader.in_own_dm:
                self._standing_ids += self._fill(0.14, background.shared_items(), SHARED, _SHARED_ITEMS)
                self._fill(0.1, background.profiles(None), GROUP)
                self._fill(0.15, chain.from_iterable(map(background.profiles, involved)), PEOPLE)
            self._fill(0.25, background.summaries(), SUMMARIES)
        if quote and quote.text:
            label = f"- {safe_name(quote.author or '') or 'Someone'}: "
            text.write(_QUOTE_HEADINGS[quote.kind], label, quote.text, text.room * 6 // 10)

    def add_memories(self, hits: Iterable[Hit], most: int) -> None:
        self._fill(0.5, self._noted(hits), most=most)

    def add_messages(self, hits: Iterable[Hit]) -> None:
        """The best match comes before the recent window, and that, unless old, before other matches."""
        recent, matches = self._background.recent.values(), self._with_neighbours(hits)
        self._fill(1, islice(matches, 1))
        if self._background.is_active:
            self._fill(0.4, recent)
        # A long text that someone has just pasted is likely what the question is about.
        for item in self._cut:
            if item in recent and item.author != BOT and (self._now - item.at).total_seconds() < _JUST_SAID:
                self._lengthen(item, 0.8)
                break
        self._fill(1, matches, most=max(self._budget // _BUDGET_PER_MATCH, 5))
        self._fill(1, recent)

    def finish(self, query: str) -> MemoryContext:
        """Room that is left goes to the texts that were cut, and then to more of the speaker's facts."""
        text = self._text
        for item in sorted(self._cut, key=lambda item: item.id not in self._background.recent):
            self._lengthen(item, 0.9)
        if self._standing_ids:
            self._standing_ids += self._fill(1, self._background.about_speaker(), most=_SPARE_FACTS)
        shown = (hit for hit in self._hits if hit.is_match and hit.item.id in text.items)
        hits = tuple(sorted(shown, key=lambda hit: -hit.score))
        return MemoryContext(
            self._identity,
            query,
            text.render(),
            items=tuple(text.items.values()),
            hits=hits,
            recent_ids=tuple(item.id for item, _ in text.under(RECENT)),
            recalled_ids=tuple(dict.fromkeys([*self._standing_ids, *(hit.item.id for hit in hits)])),
            hid_earlier=self._background.hid_earlier,
            _as_turns=partial(_as_turns, text, self._identity, self._now),
        )

    def _fill(
        self, share: float, items: Iterable[Item], heading: str | None = None, most: int | None = None
    ) -> list[int]:
        """Show items in turn, under `heading` or their own, and return their ids. The first is cut to fit."""
        text, added = self._text, list[int]()
        keep_free = text.room - int(text.room * share)
        for item in items if most != 0 and text.room > SHORTEST_EXCERPT else ():
            if item.id in text.items:
                continue
            # An old statement never stands without the newer ones that may change it.
            newer = [each for each in self._background.updates_of(item) if each.id not in text.items]
            if not all(self._show(each, heading, keep_free, not added) for each in (*newer[::-1], item)):
                break
            added.append(item.id)
            if len(added) == most:
                break
        return added

    def _show(self, item: Item, heading: str | None, keep_free: int, may_shorten: bool) -> bool:
        candidates, text = self._candidates, self._text
        length, space = self._longest, text.room - keep_free - _LABEL_ROOM
        if may_shorten and space >= SHORTEST_EXCERPT:
            length = min(length, space)
        shown = (
            item.text
            if len(item.text) <= length
            else excerpt(item.text, length)
            if heading
            else self._excerpt(item, length)
        )
        heading = RECENT if item.id in self._background.recent else heading or heading_for(item, self._reader)
        row, parent = candidates.row_of(item.id), candidates.row_of(item.parent_id)
        place = None if row is None else self.timeline.places.item(row)
        replies_to = (
            candidates.item(parent).author if parent is not None and self._identity.is_group else None
        )
        is_shown = text.add(
            heading, item, shown, keep_free, alone=heading == SPEAKER, place=place, replies_to=replies_to
        )
        if is_shown and shown is not item.text and heading in (RECENT, EARLIER, KNOWLEDGE):
            self._cut.append(item)
        return is_shown

    def _excerpt(self, item: Item, length: int) -> str:
        row = self._candidates.row_of(item.id)
        return excerpt(
            item.text,
            length,
            self._candidates.query.text,
            "" if row is None else self._candidates.passage(row),
        )

    def _lengthen(self, item: Item, share: float) -> None:
        if self._text.room > SHORTEST_EXCERPT:
            self._text.lengthen(item.id, partial(self._excerpt, item), int(self._text.room * share))

    def _noted(self, hits: Iterable[Hit]) -> Iterator[Item]:
        for hit in hits:
            self._hits.append(hit)
            yield hit.item

    def _with_neighbours(self, hits: Iterable[Hit]) -> Iterator[Item]:
        """Each of the best comes with what it replies to. If short, with what led to it and any answer."""
        candidates, timeline, least = self._candidates, self.timeline, None
        for rank, hit in enumerate(hits):
            least = hit.score - _SCORE_RANGE if least is None else least
            if hit.score < least and rank >= _EXPLAINED:
                return
            self._hits.append(hit)
            yield hit.item
            if rank < _EXPLAINED and hit.is_match and (row := candidates.row_of(hit.item.id)) is not None:
                place = timeline.places.item(row)
                is_short = candidates.sizes[row] <= _FEW_TERMS
                if (parent := candidates.row_of(hit.item.parent_id)) is not None:
                    yield candidates.item(parent)
                elif is_short and timeline.continues[place] and self._identity.is_group:
                    yield candidates.item(timeline.rows.item(place - 1))
                if (
                    is_short
                    and timeline.traits[place] & ASKS
                    and timeline.continues[place + 1 : place + 2].any()
                ):
                    yield candidates.item(timeline.rows.item(place + 1))


def write_persona(text: BudgetedText, persona: Persona | None) -> None:
    if persona:
        lines = [
            ("- Role: ", persona.role),
            ("- Tone: ", persona.tone),
            ("- Expertise: ", ", ".join(persona.expertise)),
        ]
        keep_free = text.room // 2
        for label, value in (*lines, *(("- Restriction: ", each) for each in persona.restrictions)):
            if value:
                text.write(PERSONA, label, value, text.room - keep_free)


def heading_for(item: Item, reader: Reader) -> str:
    if item.kind in SPOKEN:
        return EARLIER
    if item.kind is Kind.KNOWLEDGE:
        return KNOWLEDGE
    if reader.person and not reader.in_own_dm and item.home == dm_key(reader.person):
        return SHARED
    if item.kind is Kind.SUMMARY:
        return SUMMARIES
    if item.kind is Kind.GROUP_PROFILE:
        return GROUP
    if item.kind in PERSON_PROFILES:
        return SPEAKER if item.subject == reader.person else PEOPLE
    return MEMORIES if reader.in_own_dm else GROUP_KNOWLEDGE


def _as_turns(
    text: BudgetedText, identity: PlatformIdentity, now: datetime
) -> tuple[str, str, list[dict[str, str]]]:
    """The context without its turns, a note on the current message, and the turns.

    Some providers take only turns that alternate and start with the user's. So recent messages before the first
    such turn, or after the bot's last reply, stay in the context.
    """
    runs = [list(run) for _, run in groupby(text.under(RECENT), key=lambda line: line[0].author == BOT)]
    runs = runs[bool(runs) and runs[0][0][0].author == BOT :]
    runs = runs[: len(runs) // 2 * 2]
    turns = []
    for run in runs:
        if run[0][0].author == BOT:
            turns.append({"role": "assistant", "content": "\n\n".join(said for _, said in run)})
        else:
            lines = (
                f"{text.labels.speaker(item)}: {safe_text(said)}"
                if identity.is_group or item.details.get("secondhand")
                else said
                for item, said in run
            )
            turns.append({"role": "user", "content": "\n".join(lines)})
    memory = text.render(without={item.id for run in runs for item, _ in run})
    notes = [] if TODAY in memory else [text.labels.today()]
    if runs:
        first, last = (text.labels.exchange(run[place][0]) for run, place in ((runs[0], 0), (runs[-1], -1)))
        notes.append(
            f"The earlier turns below run from {first} to {last}."
            if first != last
            else f"The earlier turns below are from {first}."
        )
    notes.append(
        f"It is {now:%H:%M}. The current message is from {text.labels.person(identity.person, identity.display_name)}."
    )
    return memory, " ".join(notes), turns
