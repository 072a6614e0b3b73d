"""A short scripted tour. Only the people's lines are scripted: the answers are the bot's own."""

import asyncio
import random

from aiogram_memory.testing import Room
from bot_example.demo.stage import Stage
from memory_plugin import Memory

GROUP = "Hiking Club"
_REPORTS = 1200
_REPORTS_AT_ONCE = 50


async def play_tour(stage: Stage, memory: Memory) -> None:
    await _in_a_group(stage, memory)
    await _a_secret(stage, memory)
    await _long_ago(stage, memory)
    await _catching_up(stage, memory)
    await _forgetting(stage)


async def _in_a_group(stage: Stage, memory: Memory) -> None:
    ann, bob, cat = map(stage.person, ("Ann", "Bob", "Cat"))
    club = stage.group(GROUP, ann)
    stage.heading("1. It remembers who said what")
    await stage.say(ann, "Saturday's hike starts at the old mill, at 9 sharp.", club)
    await stage.say(bob, "I can drive, my van has six seats.", club)
    await stage.say(cat, "Please no peanuts in the snacks, I'm allergic.", club)
    await memory.flush()
    await stage.say(bob, f"{stage.mention} where does the hike start?", club)
    stage.show_context()


async def _a_secret(stage: Stage, memory: Memory) -> None:
    ann, bob = stage.person("Ann"), stage.person("Bob")
    stage.heading("2. A secret from a DM stays out of the group")
    await stage.say(ann, "Between us: my birthday present for Bob is a telescope.", ann.dm)
    await memory.flush()
    await stage.say(bob, f"{stage.mention} what birthday present am I getting?", stage.group(GROUP, ann))
    stage.narrate(f"Is the telescope in that handler's context? {_holds(stage, 'telescope')}.")
    await stage.say(ann, "What was my birthday present for Bob again?", ann.dm)
    stage.narrate(f"And in this one? {_holds(stage, 'telescope')}.")


async def _long_ago(stage: Stage, memory: Memory) -> None:
    bob, cat = stage.person("Bob"), stage.person("Cat")
    garden = stage.group("Garden", cat)
    stage.heading("3. Long-term memory")
    await stage.say(cat, "I hid the spare key to the shed under the blue flowerpot.", garden)
    stage.narrate(f"The bot now posts {_REPORTS:,} weather reports, which push that out of working memory...")
    await _post_weather(stage, garden)
    await memory.flush()
    stage.narrate(f"{(await memory.stats()).archived:,} messages are indexed in Chroma.")
    await stage.say(bob, f"{stage.mention} how can I unlock our garden hut?", garden)


async def _catching_up(stage: Stage, memory: Memory) -> None:
    ann, bob, cat, dan = map(stage.person, ("Ann", "Bob", "Cat", "Dan"))
    club = stage.group(GROUP, ann)
    stage.heading("4. What did I miss, and who knows about it?")
    asked = await stage.say(
        bob, "Does the club owe tax on membership fees? I understand nothing about taxes.", club
    )
    await stage.say(
        dan,
        "I'm an accountant. Fees are exempt, but the club must still file a tax return by May.",
        club,
        reply_to=asked.message,
    )
    await stage.say(
        cat, "The old bridge is closed, so on Saturday we take the path through the vineyard.", club
    )
    await memory.flush()
    stage.narrate("Ann has been away. The bot answers her in private:")
    await stage.say(ann, "/memory digest", club)
    await stage.say(ann, "/memory who taxes", club)


async def _forgetting(stage: Stage) -> None:
    ann, cat = stage.person("Ann"), stage.person("Cat")
    club = stage.group(GROUP, ann)
    stage.heading("5. People are in control")
    regretted = await stage.say(cat, "Also, my knee operation is in March.", club)
    stage.narrate("Cat thinks better of that, and replies to it:")
    await stage.say(cat, "/memory forget", club, reply_to=regretted.message)
    await stage.say(ann, f"{stage.mention} when is the knee operation?", club)
    stage.narrate(f"Is March in that handler's context? {_holds(stage, 'in March')}.")


async def _post_weather(stage: Stage, group: Room) -> None:
    chance, skies = random.Random(0), ("sunny", "cloudy", "rainy", "foggy", "windy")
    for _ in range(_REPORTS // _REPORTS_AT_ONCE):
        reports = (
            f"{chance.choice(skies)}, {chance.randint(2, 28)} degrees" for _ in range(_REPORTS_AT_ONCE)
        )
        await asyncio.gather(*(stage.telegram.bot.send_message(group.id, report) for report in reports))


def _holds(stage: Stage, words: str) -> str:
    return "Yes" if stage.context and words in stage.context.formatted else "No"
