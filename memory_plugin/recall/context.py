"""Chooses what goes under each heading of a context, and how the budget is shared."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from memory_plugin.model.identity import PlatformIdentity, dm_key
from memory_plugin.model.items import PERSON_PROFILES, SPOKEN, Item, Kind
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import Persona
from memory_plugin.recall.budgeted_text import BudgetedText
from memory_plugin.recall.fixed_sections import FixedSections
from memory_plugin.recall.lines import Labels, safe_name
from memory_plugin.recall.results import Hit, MemoryContext, Quote

# What changes least comes first, so that a provider can cache the start of the prompt.
HEADINGS = (
    PERSONA := "## Your Persona",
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
_FACTS, _SHARED_ITEMS = 8, 5
_BUDGET_PER_MESSAGE = 300  # so 20 earlier messages at most by default, however short they are


class Composer:
    """Each step takes a share of the room that the steps before it left."""

    def __init__(self, labels: Labels, reader: Reader, query: str, budget: int) -> None:
        self.page = BudgetedText(HEADINGS, budget, labels, query)
        self._backdrop_ids: list[int] = []
        self._reader, self._budget = reader, budget
        self._hits: list[Hit] = []

    def add_persona(self, persona: Persona | None) -> None:
        if persona:
            traits = [("- Role: ", persona.role), ("- Tone: ", persona.tone)]
            traits.append(("- Expertise: ", ", ".join(persona.expertise)))
            traits += [("- Restriction: ", each) for each in persona.restrictions]
            self.page.write(0.5, PERSONA, [(label, text) for label, text in traits if text])

    def add_backdrop(self, backdrop: FixedSections, involved: Sequence[str]) -> None:
        page, speaker = self.page, self._reader.person
        page.fill(0.12, _under(SPEAKER, backdrop.profiles(speaker)))
        self._backdrop_ids += page.fill(0.14, _under(SPEAKER, backdrop.facts(speaker)), _FACTS)
        if not self._reader.in_own_dm:
            self._backdrop_ids += page.fill(0.14, _under(SHARED, backdrop.shared_items()), _SHARED_ITEMS)
            page.fill(0.1, _under(GROUP, backdrop.profiles(None)))
            page.fill(0.15, _under(PEOPLE, chain.from_iterable(map(backdrop.profiles, involved))))
        page.fill(0.25, _under(SUMMARIES, backdrop.summaries()))

    def add_quote(self, quote: Quote | None) -> None:
        if quote and quote.text:
            label = f"- {safe_name(quote.author or '') or 'Someone'}: "
            self.page.write(0.3, _QUOTE_HEADINGS[quote.kind], [(label, quote.text)])

    def add_memories(self, found: Iterable[Hit], most: int) -> None:
        entries = ((heading_for(item, self._reader), item) for item in self._noted(found))
        self.page.fill(0.5, entries, most)

    def add_messages(self, found: Iterable[Hit], recent: Sequence[Item]) -> None:
        """The best match comes before all, then the window; what matches leave over goes to the window."""
        page, in_window = self.page, {item.id for item in recent}
        entries = ((RECENT if item.id in in_window else EARLIER, item) for item in self._noted(found))
        page.fill(1, islice(entries, 1))
        page.fill(0.4, _under(RECENT, recent))
        page.fill(1, entries, max(self._budget // _BUDGET_PER_MESSAGE, 5))
        page.fill(1, _under(RECENT, recent))

    def finish(self, identity: PlatformIdentity, query: str, *, hid_earlier: bool = False) -> MemoryContext:
        page = self.page
        hits = tuple(hit for hit in self._hits if hit.item.id in page.items)
        return MemoryContext(
            identity,
            query,
            str(page),
            items=tuple(page.items.values()),
            hits=hits,
            recent_ids=page.ids_under(RECENT),
            recalled_ids=tuple(dict.fromkeys([*self._backdrop_ids, *(hit.item.id for hit in hits)])),
            hid_earlier=hid_earlier,
        )

    def _noted(self, found: Iterable[Hit]) -> Iterator[Item]:
        for hit in found:
            self._hits.append(hit)
            yield hit.item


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


def _under(heading: str, items: Iterable[Item]) -> Iterator[tuple[str, Item]]:
    return ((heading, item) for item in items)
