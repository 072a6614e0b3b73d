from datetime import UTC, datetime
from itertools import count

from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.model.items import NOTES, Status
from memory_plugin.model.privacy import owners_view
from memory_plugin.storage import chats, learnt
from memory_plugin.testing.embedder import FakeEmbedder

START = datetime(2030, 3, 5, 12, tzinfo=UTC).timestamp()


def member(name, group="-1", platform="telegram"):
    return PlatformIdentity.in_group(platform, name.lower(), group, name)


def in_dm(name):
    return PlatformIdentity.in_dm("telegram", name.lower(), name)


ANN, BOB, ANN_DM = member("Ann"), member("Bob"), in_dm("Ann")


class Scene:
    """A memory with a scripted model and a clock that the test moves."""

    def __init__(self, server, store, *, meaning=False):
        self.server, self.now = server, START
        self._store = store.model_dump(exclude_unset=True)
        self._embedder = None if meaning else FakeEmbedder()
        self._ids, self._opened = count(1), []
        self.memory = self.open()

    def open(self, *, background=False, **settings):
        through_litellm = getattr(self.server, "settings", {})
        settings = Settings(**(self._store | through_litellm | settings))
        model = None if through_litellm or "llm_model" in settings.model_fields_set else self.server
        self._opened.append(
            Memory(
                settings, embedder=self._embedder, model=model, background=background, clock=lambda: self.now
            )
        )
        return self._opened[-1]

    async def restart(self, **settings):
        await self.memory.close()
        self.memory = self.open(**settings)
        await self.memory.open()

    async def aclose(self):
        for memory in self._opened:
            await memory.close()

    async def say(self, who, *texts, **options):
        """Returns the id of the last message. Look-alike test messages are not to count as spam."""
        for text in texts:
            self.now += 1
            message_id = str(next(self._ids))
            await self.memory.record(who, text, **{"message_id": message_id, "spam_exempt": True} | options)
        return message_id

    async def tick(self, after=0):
        self.now += after
        await self.memory.flush()
        await self.memory.learning.tick()

    async def pending(self):
        return (await self.memory.stats()).pending

    async def stored(self, *kinds, status=Status.VISIBLE):
        def find(tx):
            view = owners_view(chats.of_agent(tx, "default"), status)
            return learnt.of_kinds(tx, view, kinds or NOTES)

        return await self.memory.store.db.read(find)

    async def current(self):
        return [item.text for item in await self.stored() if not item.superseded_at]

    async def learn(self, who, said, written, **fields):
        """One message, and the model's note on it. `replaces` and `repeats` take the texts of known notes."""

        def answer(call):
            labels = {
                key: [f"K{call.known[text]}" for text in fields[key]]
                for key in ("replaces", "repeats")
                if key in fields
            }
            return {"notes": [call.lines[-1].note(written, **fields | labels)]}

        self.server.script.append(answer)
        message_id = await self.say(who, said)
        await self.memory.learn()
        assert not await self.pending()
        return message_id

    def learnt_from(self):
        """The numbered messages of every extraction call."""
        return [line.text for call in self.server.calls_for("notes") for line in call.lines]


def numbered(amount, start=0):
    return [f"I built gadget{number}" for number in range(start, start + amount)]


async def assert_learnt_once(scene, texts):
    assert await scene.pending() == 0
    assert sorted(fact.details["quote"] for fact in await scene.stored()) == sorted(texts)
    assert {fact.details["evidence_count"] for fact in await scene.stored()} == {1}
