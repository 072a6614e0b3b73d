"""What is learnt from conversations whose facts change: python -m benchmarks.learning_conversations

It asks the model that MEMORY_LLM_MODEL names. With `--replay FOLDER` it writes each prompt there as NAME.prompt.txt
and reads the answer from NAME.answer.json. A prompt depends on the answers before it, so run it again until none
is missing. `--data` adds an unlabelled set, whose author BOT is the bot; its notes are listed for judging.
"""

import argparse
import asyncio
import re
import tomllib
import zlib
from collections import Counter, defaultdict
from datetime import UTC, datetime, time, timedelta
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data import read_rows
from benchmarks.timing import print_table
from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.learning.schemas import Note, Notes
from memory_plugin.model.items import NOTES, Status
from memory_plugin.providers.models import LiteLLMModel
from memory_plugin.storage import chats, learnt

CASES = Path(__file__).parent / "cases" / "conversations.toml"


class Recorder:
    """A model that answers from files or passes the call on, and keeps the notes that were written."""

    def __init__(self, folder, chat):
        self.folder, self.chat = folder, chat
        self.written, self.missing = [], None

    async def complete(self, messages, schema):
        if schema["title"] != "notes":
            return '{"summary": "Not scored."}'
        if self.folder is None:
            answer = (await LiteLLMModel(Settings()).complete(messages, schema)).text
        else:
            prompt = "\n\n".join(
                f"<{each['role']}>\n{each['content']}\n</{each['role']}>" for each in messages
            )
            name = f"{self.chat}-{zlib.crc32(prompt.encode()):08x}"
            (self.folder / f"{name}.prompt.txt").write_text(prompt, encoding="utf-8")
            if not (file := self.folder / f"{name}.answer.json").exists():
                self.missing = file
                return '{"notes": []}'
            answer = file.read_text(encoding="utf-8")
        if reply := Notes[Note].read(answer):
            self.written += [note.note for note in reply.notes if note.type not in ("chatter", "retraction")]
        return answer


def labelled_chats():
    for chat in tomllib.loads(CASES.read_text(encoding="utf-8"))["chat"]:
        for sitting in chat["sitting"]:
            start = datetime.combine(sitting["date"], time(12), UTC)
            said = (line.split(": ", 1) for line in sitting["lines"])
            sitting["said"] = [(start + timedelta(minutes=n), *line) for n, line in enumerate(said)]
        yield chat


def unlabelled_chats(folder):
    for name, rows in groupby(read_rows(folder / "messages.jsonl.gz"), key=lambda row: row["chat"]):
        said = [(datetime.fromisoformat(row["time"]), row["author"], row["text"]) for row in rows]
        sittings = [{"said": list(lines)} for _, lines in groupby(said, key=lambda line: line[0].date())]
        yield {"name": f"data-{name}", "dm": len({author for _, author, _ in said}) <= 2, "sitting": sittings}


async def sittings_of(chat, model):
    """After each sitting, all the notes that are stored."""
    now, who, last_id = 0, None, None
    with TemporaryDirectory() as folder:
        settings = Settings(data_dir=folder, llm_timeout=600)
        async with Memory(settings, model=model, background=False, clock=lambda: now) as memory:
            for sitting in chat["sitting"]:
                for at, name, text in sitting["said"]:
                    now = at.timestamp()
                    if name.lower() == "bot":
                        await memory.record_reply(who, text, answers=last_id)
                        continue
                    in_group = PlatformIdentity.in_group("telegram", name, "-1", name)
                    who = PlatformIdentity.in_dm("telegram", name, name) if chat.get("dm") else in_group
                    await memory.record(who, text, message_id=(last_id := str(now)))
                await memory.learn()
                if model.missing:
                    return
                home = await memory.store.db.read(chats.find, memory.agent_id, who.chat)
                yield sitting, await memory.store.db.read(learnt.of_kinds, learnt.whole_chat(home), NOTES)


def checks(sitting, notes):
    """The kind of each expectation, the expectation, and whether it holds."""

    def matching(pattern, among):
        return [note for note in among if re.search(pattern, note.text, re.IGNORECASE)]

    current = [note for note in notes if not note.superseded_at and note.status is Status.VISIBLE]
    earlier = [note for note in notes if note.at < sitting["said"][0][0]]
    for pattern in sitting.get("current", ()):
        yield "Facts that are current", pattern, bool(matching(pattern, current))
    for pattern in sitting.get("asked", ()):
        yield "Facts that need the bot's question", pattern, bool(matching(pattern, current))
    for old, new in sitting.get("changes", ()):
        outdated = matching(old, earlier)
        holds = outdated and all(note.superseded_at for note in outdated) and matching(new, current)
        yield "Changes that leave only the new fact current", f"{old} -> {new}", bool(holds)
    for pattern in sitting.get("absent", ()):
        yield "Jokes, mix-ups and the bot's own claims left out", pattern, not matching(pattern, notes)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replay", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--verbose", action="store_true", help="list the notes, and each expectation that fails"
    )
    arguments = parser.parse_args()
    if arguments.replay:
        arguments.replay.mkdir(parents=True, exist_ok=True)
    results, missing, report = defaultdict(Counter), [], []
    for chat in [*labelled_chats(), *(unlabelled_chats(arguments.data) if arguments.data else ())]:
        model, notes = Recorder(arguments.replay, chat["name"]), []
        async for sitting, notes in sittings_of(chat, model):
            for kind, expectation, holds in checks(sitting, notes):
                results[kind][holds] += 1
                report += [] if holds else [f"{chat['name']}: FAILED {kind}: {expectation}"]
        missing += [model.missing] if model.missing else []
        for text in model.written:
            is_kept = any(text in note.text and note.status is Status.VISIBLE for note in notes)
            results["The model's notes that are kept intact"][is_kept] += 1
            report += [] if is_kept else [f"{chat['name']}: NOT KEPT {text}"]
        report += [
            f"{chat['name']}: {'history' if n.superseded_at else 'current'} {n.kind} {n.text}" for n in notes
        ]
    if missing:
        print("Write these answers, each to the prompt of the same name, and run again:", *missing, sep="\n")
        return
    if arguments.verbose:
        print(*report, sep="\n")
    print_table(
        ["What", "Result"], ((kind, f"{each[True]} of {each.total()}") for kind, each in results.items())
    )


if __name__ == "__main__":
    asyncio.run(main())
