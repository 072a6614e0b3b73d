"""Ways to put talk into a memory."""

from itertools import islice, product

from memory_plugin import PlatformIdentity
from memory_plugin.model.items import Kind
from memory_plugin.storage import chats, deriving
from tests.support.people import ago

cat = PlatformIdentity.in_group("telegram", "3", "-100", "Catherine", username="kitty")

_SUBJECTS = [
    "The build",
    "Our printer",
    "That film",
    "My commute",
    "The weather",
    "This coffee",
    "The release",
]
_VERDICTS = ["was slow", "looks fine", "broke again", "got better", "is awful", "needs work", "surprised me"]
_ENDINGS = ["", " as usual", " for once", " honestly", " I think", " somehow", " to be fair", " it seems"]


def small_talk(count):
    lines = product(_ENDINGS, _VERDICTS, _SUBJECTS)
    return [f"{subject} {verdict}{ending}" for ending, verdict, subject in islice(lines, count)]


async def say(memory, who, *texts, days=0, **options):
    """The texts in one sitting, that many days ago, fully indexed."""
    for number, text in enumerate(texts):
        at = ago(days=days, seconds=(len(texts) - number) / 1000) if days else None
        await memory.record(who, text, sent_at=at, spam_exempt=True, **options)
    await memory.flush()


async def learn(memory, who, kind, text, **fields):
    """Store a learnt item in this person's chat, as the model's work would."""
    draft = deriving.Draft(kind=Kind(kind), text=text, **fields)
    item = await memory.store.db.write(
        lambda tx: deriving.derive(tx, chats.ensure(tx, memory.agent_id, who), draft)
    )
    await memory.flush()
    return item


def sections(context):
    """The lines under each heading."""
    blocks = (block.split("\n") for block in context.formatted.split("\n\n"))
    return {heading.removeprefix("## "): "\n".join(lines) for heading, *lines in blocks}
