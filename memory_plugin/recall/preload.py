"""A chat's most useful items as a prompt prefix that stays the same, byte for byte, until they change."""

from dataclasses import replace

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import Persona
from memory_plugin.recall.context import Composer, heading_for
from memory_plugin.recall.lines import Labels
from memory_plugin.recall.results import MemoryContext
from memory_plugin.storage import audiences, votes
from memory_plugin.storage.sql.session import Transaction

_SHORTEST_LINE = 30


def preload(
    tx: Transaction, reader: Reader, identity: PlatformIdentity, persona: Persona | None, budget: int
) -> MemoryContext:
    """In a group it holds what everyone there may read, so that one cached prefix serves them all."""
    if identity.is_group:
        reader = replace(reader, person=None)
    audience = audiences.of(tx, reader)
    best = votes.most_useful(tx, audience.grants, budget // _SHORTEST_LINE)
    names = {
        item.author: item.name for item in sorted(best, key=lambda item: item.id) if item.author and item.name
    }
    composer = Composer(Labels(names, audience, now=None), reader, "", budget)
    composer.add_persona(persona)
    composer.page.fill(1, ((heading_for(item, reader), item) for item in best))
    return composer.finish(identity, "")
