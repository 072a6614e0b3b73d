"""What a real model learns from a dozen small batches, end to end through litellm.

MEMORY_LLM_MODEL=openai/local MEMORY_LLM_API_BASE=http://127.0.0.1:8080/v1 python -m benchmarks.learning_quality
"""

import asyncio
import tomllib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import print_table
from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.model.items import NOTES, Kind
from memory_plugin.storage import audiences, learnt, spending

BATCHES = Path(__file__).parent / "cases" / "extraction.toml"


async def learn_from(memory, number, batch):
    for line_number, line in enumerate(batch["lines"], 1):
        name, text = line.split(": ", 1)
        in_group = PlatformIdentity.in_group("telegram", name, f"-{number}", name)
        who = PlatformIdentity.in_dm("telegram", name, name) if batch.get("dm") else in_group
        await memory.record(who, text, message_id=str(line_number))
    await memory.learning.learn(who.chat)
    reader = memory.reader(who)
    return await memory.store.db.read(lambda tx: learnt.of_kinds(tx, audiences.of(tx, reader).grants, NOTES))


def verdict(note, batch):
    """`found`, `wrong speaker`, `junk`, or `other`: a note on a line that is worth one, but not the planted fact."""
    cited = {int(message_id) for message_id in note.message_ids}
    for line, about, words in batch["planted"]:
        if line in cited and any(word in note.text.lower() for word in words.split()):
            is_about_them = note.subject == f"telegram:{about}" or (
                note.kind is Kind.GROUP_MEMORY and about in note.text
            )
            return ("found" if is_about_them or not about else "wrong speaker"), line
    worthy = {*batch.get("fair", ()), *(line for line, *_ in batch["planted"])}
    return ("other" if cited & worthy else "junk"), None


async def main():
    batches = tomllib.loads(BATCHES.read_text(encoding="utf-8"))["batch"]
    verdicts, found = Counter(), set()
    with TemporaryDirectory() as folder:
        async with Memory(Settings(data_dir=folder, llm_timeout=600), background=False) as memory:
            for number, batch in enumerate(batches, 1):
                for note in await learn_from(memory, number, batch):
                    judged, line = verdict(note, batch)
                    verdicts[judged] += 1
                    found |= {(number, line)} if judged == "found" else set()
                    print(f"{number:2} {judged:13} {note.kind:18} {note.text}", flush=True)
            spent = await memory.store.db.read(spending.totals, memory.agent_id)
    figures = {
        "Valid replies": f"{spent['calls'] - spent['faults']} of {spent['calls']}",
        "Planted facts found": f"{len(found)} of {sum(len(batch['planted']) for batch in batches)}",
        "Junk kept": f"{verdicts['junk']} of {verdicts.total()} notes",
        "Wrong speakers": verdicts["wrong speaker"],
        "Notes that the checks dropped": spent["dropped"],
    }
    print_table(["What", "Result"], figures.items())


if __name__ == "__main__":
    asyncio.run(main())
