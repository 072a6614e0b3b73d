"""The inspector on a throwaway store: the tour's people and chats, and the weeks before it.

The people's lines and the model's notes are scripted. The bot's answers, and all that the pages show, are not.
"""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from bot_example.answers import quote_memory
from bot_example.terminal import throwaway_settings
from memory_plugin import Memory, PlatformIdentity, inspector
from memory_plugin.testing import Call, ScriptedModel

_PEOPLE = ("Ann", "Bob", "Cat", "Dalia")
_GROUPS = ("Hiking Club", "Garden")
_TO_THE_BOT = "@bot "
# Days ago, who, where, and what they say.
_LINES = (
    (24, "Ann", "Hiking Club", "Welcome, everyone! We hike every second Saturday."),
    (24, "Bob", "Hiking Club", "Hello all, I live in Porto, near the station."),
    (24, "Dalia", "Hiking Club", "مرحبا بالجميع! أنا ممرضة وأحمل حقيبة الإسعافات دائماً."),
    (21, "Cat", "Garden", "The tomatoes need watering twice a week."),
    (21, "Bob", "Garden", "I can do Tuesdays."),
    (18, "Ann", None, "I work as a cartographer and make hiking maps."),
    (14, "Cat", "Hiking Club", "That ridge was steeper than it looked."),
    (14, "Dalia", "Hiking Club", "Worth it for the view, though."),
    (14, "Ann", "Hiking Club", "Next time we take the river trail."),
    (9, "Bob", "Hiking Club", "I moved to Braga last week."),
    (6, "Cat", "Garden", "I hid the spare key to the shed under the blue flowerpot."),
    (2, "Ann", "Hiking Club", "Saturday's hike starts at the old mill, at 9 sharp."),
    (2, "Bob", "Hiking Club", "I can drive, my van has six seats."),
    (2, "Cat", "Hiking Club", "Please no peanuts in the snacks, I'm allergic."),
    (1, "Bob", "Hiking Club", "Sunday is my birthday, so I'll bring a cake."),
    (1, "Ann", None, "Between us: my birthday present for Bob is a telescope."),
    (0, "Bob", "Hiking Club", "@bot where does the hike start?"),
    (0, "Bob", "Garden", "@bot how can I unlock our garden hut?"),
    (0, "Ann", None, "@bot what was my birthday present for Bob again?"),
)
# By words of the line that it is made from: a note, and its type.
_NOTES = {
    "in Porto": ("Bob lives in Porto", "personal"),
    "to Braga": ("Bob lives in Braga", "personal"),
    "ممرضة": ("Dalia ممرضة وتحمل حقيبة الإسعافات", "expertise"),
    "cartographer": ("Ann works as a cartographer and makes hiking maps", "expertise"),
    "six seats": ("Bob can drive, and his van has six seats", "personal"),
    "peanuts": ("Cat is allergic to peanuts", "personal"),
    "second Saturday": ("The club hikes every second Saturday", "group"),
    "telescope": ("Ann's birthday present for Bob is a telescope", "personal"),
}
_PROFILES = {
    "Ann": {"summary": "Ann organises the club's hikes.", "topics": ["hikes", "trails"], "role": "organiser"},
    "Bob": {"summary": "Bob offers lifts and lends a hand.", "topics": ["van"], "role": "helper"},
}
_GROUP_PROFILE = {"summary": "Friends who plan weekend hikes.", "tone": "friendly", "topics": ["hikes"]}


async def main() -> None:
    with TemporaryDirectory(prefix="memory-demo-") as folder:
        async with Memory(
            throwaway_settings(Path(folder)), model=scripted_model(), background=False
        ) as memory:
            print("Filling a throwaway store...", flush=True)
            await fill(memory)
            async with inspector.serve(memory) as link:
                print(f"This link signs you in, until Ctrl-C stops the inspector:\n{link}", flush=True)
                await asyncio.Event().wait()


def scripted_model() -> ScriptedModel:
    return ScriptedModel(notes=_notes, person_profile=_profile, group_profile=_GROUP_PROFILE)


async def fill(memory: Memory) -> None:
    start, numbers = datetime.now(UTC) - timedelta(minutes=len(_LINES)), itertools.count()
    await memory.knowledge.add("Members pay 10 euros a year. Guests hike for free.", source="Club rules")
    for _, lines in itertools.groupby(_LINES, key=lambda line: line[0]):
        for days_ago, name, group, text in lines:
            number, who = next(numbers), _identity(name, group)
            at, said = start + timedelta(days=-days_ago, minutes=number), text.removeprefix(_TO_THE_BOT)
            await memory.record(who, said, message_id=str(number), sent_at=at)
            if said != text:
                context = await memory.context(who, said, message_id=str(number))
                await memory.record_reply(
                    who, quote_memory(context), answers=str(number), context=context, sent_at=at
                )
        await memory.learn()
    await memory.set_sharing(_identity("Ann", None), True)
    for job in ("consolidate", "facts", "profiles"):
        await memory.learning.run_job(job)
    await memory.flush()


def _identity(name: str, group: str | None) -> PlatformIdentity:
    user_id = str(101 + _PEOPLE.index(name))
    if group is None:
        return PlatformIdentity.in_dm("telegram", user_id, name, username=name.lower())
    chat_id = str(-1001 - _GROUPS.index(group))
    return PlatformIdentity.in_group(
        "telegram", user_id, chat_id, name, username=name.lower(), chat_title=group
    )


def _notes(call: Call) -> dict[str, object]:
    outdated = [f"K{number}" for text, number in call.known.items() if "Porto" in text]
    notes = [
        line.note(note, type=kind, privacy="professional" if kind == "expertise" else "ordinary")
        | {"replaces": outdated if "Braga" in note else []}
        for line in call.lines
        for words, (note, kind) in _NOTES.items()
        if words in line.text
    ]
    return {"notes": notes}


def _profile(call: Call) -> object:
    return _PROFILES.get(call.lines[0].name, {"summary": "A member who writes now and then."})
