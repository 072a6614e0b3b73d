"""The periodic jobs. Each works out from the store what is left to do, so a run can stop anywhere."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from memory_plugin.erasure import expiry
from memory_plugin.learning import notes
from memory_plugin.learning.claims import claim
from memory_plugin.learning.jobs import patterns, people, profiles, revision, summaries, topics
from memory_plugin.learning.model import LanguageModel, ModelFault, ModelUnavailable
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat
from memory_plugin.storage import learnt, removal
from memory_plugin.storage.deriving import SourcesChangedError
from memory_plugin.store import Store

HOUR, DAY = 3600, 86_400
_UNUSED_FOR, _DECAY = 90 * DAY, 0.1
_MAX_SUMMARIES = 20  # for one chat in one run


class Run:
    """One run of a job over some of an agent's chats."""

    def __init__(
        self, store: Store, model: LanguageModel, agent: str, chats: Sequence[Chat], since_tick: int
    ) -> None:
        self._store, self._model, self._agent = store, model, agent
        self._all_chats, self._since_tick = chats, since_tick
        self._changed = [chat for chat in chats if chat.version > since_tick and not chat.paused]
        self._has_model = bool(store.settings.llm_model)
        self.counts: Counter[str] = Counter()
        self.fault: str | None = None  # set if anything is left undone

    async def consolidate(self) -> None:
        for chat in self._changed:
            async with claim(self._store.db, f"chat:{chat.id}", wait=True):
                await self._step("restored", self._store.db.write(notes.restore_history, chat))
                await self._step("topics", topics.regroup(self._store, chat))
                for _ in range(_MAX_SUMMARIES if self._has_model else 0):
                    if not await self._step("summaries", summaries.roll_up(self._store, self._model, chat)):
                        break

    async def facts(self) -> None:
        for chat in self._changed if self._has_model else ():
            async with claim(self._store.db, f"chat:{chat.id}", wait=True):
                await self._step("revised", revision.revise(self._store, self._model, chat))

    async def profiles(self) -> None:
        profiler = profiles.Profiler(self._store, self._model, self._agent)
        for chat in self._changed if self._has_model else ():
            if chat.place == Place.GROUP:
                await self._step("group_profiles", profiler.group(chat))
                for person in await self._store.db.read(profiles.members_to_consider, chat):
                    await self._step("member_profiles", profiler.member(chat, person))
        for person in await self._active_people():
            await self._step("user_profiles", profiler.user(person))

    async def cross_group(self) -> None:
        for person in await self._active_people():
            await self._step(
                "patterns", patterns.find_patterns(self._store, self._model, self._agent, person)
            )

    async def maintenance(self) -> None:
        for chat in self._all_chats:
            await self._step("decayed", self._store.db.write(learnt.decay, chat, _UNUSED_FOR, _DECAY))
        await self.cleanup()

    async def cleanup(self) -> None:
        orphans = await self._store.db.read(learnt.orphans)
        self.counts["orphans"] = len(await self._store.db.write(removal.mark_deleted, orphans))
        await expiry.apply_retention(self._store)

    async def _active_people(self) -> list[str]:
        found: list[str] = []
        for chat in self._changed if self._has_model else ():
            found += await self._store.db.read(people.active_in, chat, self._since_tick)
        return list(dict.fromkeys(found))

    async def _step(self, counted_as: str, work: Awaitable[int]) -> int:
        """One piece that fails does not stop the others."""
        self.counts[counted_as] += 0
        try:
            done = int(await work)
        except (ModelFault, ModelUnavailable, SourcesChangedError) as fault:
            # The fault that made the model unavailable says more than that it is.
            self.fault = (self.fault if isinstance(fault, ModelUnavailable) else None) or str(fault)
            return 0
        self.counts[counted_as] += done
        return done


class Job(NamedTuple):
    work: Callable[[Run], Awaitable[None]]
    every: float | None  # seconds; None for one that runs only on demand


JOBS = {
    "consolidate": Job(Run.consolidate, HOUR),
    "facts": Job(Run.facts, 2 * HOUR),
    "profiles": Job(Run.profiles, 2 * HOUR),
    "cross-group": Job(Run.cross_group, 6 * HOUR),
    "maintenance": Job(Run.maintenance, DAY),
    "cleanup": Job(Run.cleanup, None),
}
