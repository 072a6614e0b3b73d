"""What each job does. It works out from the store what is left to do, so a run can stop anywhere."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from itertools import batched
from typing import NamedTuple

from memory_plugin.erasure import expiry
from memory_plugin.learning import history
from memory_plugin.learning.claims import claim
from memory_plugin.learning.jobs import patterns, people, profiles, revision, summaries, topics
from memory_plugin.learning.model import LanguageModel, ModelUnavailable
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat
from memory_plugin.model.limits import DAY
from memory_plugin.providers.models import Failure, ModelError
from memory_plugin.storage import learnt, removal
from memory_plugin.storage.deriving import SourcesChangedError
from memory_plugin.store import Store

HOUR = 3600
_MAX_SUMMARIES = 20  # for one chat in one run
_DECAYED_AT_ONCE = 1000


class Run:
    """One run of a job, over the chats that have changed since `since_tick`, or over the one named."""

    def __init__(
        self, store: Store, model: LanguageModel, agent: str, chats: Sequence[Chat], since_tick: int | None
    ) -> None:
        self._store, self._model, self._agent, self._since_tick = store, model, agent, since_tick
        self._chats = chats
        self._changed = [chat for chat in chats if not chat.paused]
        self._for_model = self._changed if model.provider.model else []
        self.counts: Counter[str] = Counter()
        self.fault: str | None = None
        self.is_finished = True  # false if the next run should go over these chats again

    async def consolidate(self) -> None:
        for chat in self._changed:
            async with claim(self._store.db, f"chat:{chat.id}", wait=True):
                await self._step("restored", self._store.db.write(history.refresh_chat, chat.id))
                await self._step("topics", topics.regroup(self._store, chat))
                for _ in range(_MAX_SUMMARIES if self._for_model else 0):
                    if not await self._step("summaries", summaries.roll_up(self._store, self._model, chat)):
                        break

    async def facts(self) -> None:
        for chat in self._for_model:
            async with claim(self._store.db, f"chat:{chat.id}", wait=True):
                await self._step("revised", revision.revise(self._store, self._model, chat))

    async def profiles(self) -> None:
        profiler = profiles.Profiler(self._store, self._model, self._agent)
        for chat in self._for_model:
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
        self.counts["decayed"] = 0
        for chat_id in [chat.id for chat in self._chats] if self._since_tick is None else [None]:
            unused = await self._store.db.read(learnt.unused_ids, self._agent, chat_id)
            for ids in batched(unused, _DECAYED_AT_ONCE, strict=False):
                await self._step("decayed", self._store.db.write(learnt.decay, ids))
        await self.cleanup([chat.id for chat in self._chats])

    async def cleanup(self, chat_ids: list[int] | None = None) -> None:
        orphans = await self._store.db.read(learnt.orphans, chat_ids)
        self.counts["orphans"] = len(await self._store.db.write(removal.mark_deleted, orphans))
        await expiry.apply_retention(self._store)

    async def _active_people(self) -> list[str]:
        found: list[str] = []
        for chat in self._for_model:
            found += await self._store.db.read(people.active_in, chat, self._since_tick)
        return list(dict.fromkeys(found))

    async def _step(self, counted_as: str, work: Awaitable[int]) -> int:
        """One piece that fails does not stop the others."""
        self.counts[counted_as] += 0
        try:
            done = int(await work)
        except (ModelError, ModelUnavailable, SourcesChangedError) as error:
            # The fault that made the model unavailable says more than that it is.
            self.fault = (self.fault if isinstance(error, ModelUnavailable) else None) or str(error)
            # A refusal would only come again, so that piece waits for its chat to change.
            self.is_finished &= isinstance(error, ModelError) and error.failure is Failure.REFUSAL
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
