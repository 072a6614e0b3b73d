"""`import`, `learn` and `export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import OneChat, Shell, Yes
from memory_plugin.model.errors import InputError, SettingsError

if TYPE_CHECKING:
    from memory_plugin.admin import ImportReport, Survey
    from memory_plugin.memory import Memory

_WHY_SKIPPED = {
    "repeat": "stored already",
    "service": "service entries",
    "no_text": "without text",
    "forwarded": "forwarded, so someone else's words",
    "command": "memory commands",
    "bots_own": "the bot's own, answering nothing that is stored",
    "unreadable": "whose type, id, author or date is not as Telegram Desktop writes it",
    "erased": "erased earlier",
    "expired": "older than the chat's retention or auto-delete timer",
    "paused": "in a chat where memory is paused",
    "opted_out": "by people who opted out",
    "needs_consent": "by people who have not opted in; import again once they have",
}


async def import_(
    shell: Shell,
    file: Annotated[
        Path, typer.Argument(help="Telegram Desktop's result.json or its folder, or our own export.")
    ],
    chat: Annotated[
        list[str] | None, typer.Option(help="A chat of a full-account file, by name or id. May be repeated.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(help="The exporter's, such as Europe/Berlin or +03:00, for files that give none."),
    ] = None,
    vectors: Annotated[bool, typer.Option(help="Make the vectors now, or leave them to the bot.")] = True,
) -> None:
    """Import history. It is safe to interrupt and to repeat, and nothing goes to a language model."""
    from memory_plugin.admin import survey

    zone = None if timezone is None else _zone(timezone)
    with shell.out.progress("Reading the file"):
        found = survey(file)
    if found.is_full_account and not chat:
        _list_chats(shell, found)
        raise InputError("This file holds a whole account. Choose among the chats above with --chat.")
    admin = await shell.admin(create=True)
    with shell.out.progress("Importing") as show:
        report = await admin.memory.history.import_file(
            found, chats=chat or (), timezone=zone, on_progress=lambda so_far: show(so_far.done, so_far.total)
        )
    _tell(shell, report, "item" if found.own_version else "message")
    if vectors:
        await shell.embed_backlog(admin)


async def learn(
    shell: Shell,
    chat: OneChat = None,
    history: Annotated[
        bool, typer.Option("--history", help="Imported history too, after an estimate.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Let the language model learn from what is pending, now."""
    admin = await shell.admin(chat=chat)
    memory, key = admin.memory, await shell.chat_key(admin, chat)
    if not memory.learning.has_model:
        raise SettingsError("No language model is set. Set MEMORY_LLM_MODEL.")
    released = await _release(shell, memory, key, yes) if history else 0
    faults = (await memory.stats()).llm_faults
    with shell.out.progress("Learning"):
        learnt = await memory.learning.learn(key)
    stats = await memory.stats()
    shell.out.result(
        {"released": released, **learnt._asdict(), "pending": stats.pending, "held": stats.held},
        f"Learnt {counted(learnt.created, 'item')} from {counted(learnt.processed, 'message')}; "
        f"{stats.pending:,} pending, {stats.held:,} held for --history.",
    )
    if stats.llm_faults > faults and stats.pending:
        shell.out.note(f"Error: {stats.last_llm_fault}")
        sys.exit(1)


async def export(
    shell: Shell,
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
    chat: OneChat = None,
    person: Annotated[
        str | None, typer.Option(help="All that is held of this person, to read rather than to import.")
    ] = None,
) -> None:
    """Write the agent's memory as JSON, which `import` reads. The file is not encrypted."""
    if person and chat:
        raise InputError("Give --person or --chat, not both.")
    admin = await shell.admin(person=person, chat=chat)
    memory, key = admin.memory, await shell.chat_key(admin, chat)
    if file and file.resolve().is_relative_to(memory.settings.data_dir.resolve()):
        raise InputError("An export cannot lie in the data folder: it would keep what is erased there.")
    with _written(file) as stream:
        if person:
            stream.write(await memory.history.export_about(await admin.person_named(person)))
        else:
            await memory.history.export(stream, key)
    if file:
        shell.out.result({"file": str(file)}, f"Wrote {file}.")


async def _release(shell: Shell, memory: Memory, chat: str | None, yes: bool) -> int:
    estimate = await memory.learning.estimate_held(chat)
    if not estimate.messages:
        return 0
    cost = "its price is not known" if estimate.cost is None else f"about ${estimate.cost:,.2f}"
    shell.out.note(
        f"{counted(estimate.messages, 'message')} would go to {memory.learning.model_name}: "
        f"about {counted(estimate.calls, 'call')} and {estimate.tokens:,} tokens; {cost}."
    )
    if estimate.days and estimate.days > 1:
        shell.out.note(
            f"llm_daily_calls spreads that over {estimate.days:,} days; the running bot carries on."
        )
    shell.confirm("This sends people's messages to the model's provider.", yes)
    return await memory.learning.release_held(chat)


def _zone(name: str) -> tzinfo:
    from datetime import datetime
    from zoneinfo import ZoneInfo, available_timezones

    known = {zone.casefold(): zone for zone in available_timezones()}
    try:
        zone = (
            ZoneInfo(known[name.casefold()])
            if name.casefold() in known
            else datetime.strptime(name, "%z").tzinfo
        )
    except ValueError:
        raise InputError(f"{name} is no time zone. Give a name such as Europe/Berlin, or +03:00.") from None
    assert zone is not None
    return zone


def _list_chats(shell: Shell, found: Survey) -> None:
    rows = [
        {
            "id": str(chat.exported_id),
            "name": chat.name,
            "type": chat.type,
            "entries": chat.entries,
            "becomes": chat.key or f"cannot be imported: {chat.obstacle}",
        }
        for chat in found.chats
    ]
    shell.out.result(rows)
    shell.out.table([name.capitalize() for name in rows[0]], (list(row.values()) for row in rows))


def _tell(shell: Shell, report: ImportReport, noun: str) -> None:
    where = report.chats[0] if len(report.chats) == 1 else counted(len(report.chats), "chat")
    shell.out.result(vars(report), f"Imported {counted(report.imported, noun)} into {where}.")
    for why, count in (+report.skipped).most_common():
        shell.out.say(f"  skipped {count:,}: {_WHY_SKIPPED.get(why, why)}")
    if report.assumed_utc:
        shell.out.note(
            "The file's times have no zone, so they were read as UTC. "
            "--timezone names the exporter's; it does not move what is stored already."
        )
    if report.imported and shell.settings.llm_model:
        shell.out.note(
            "Nothing went to the model. `memory-plugin learn --history` shows an estimate, and asks."
        )


@contextmanager
def _written(file: Path | None) -> Iterator[IO[bytes]]:
    """The file appears whole and private, or not at all."""
    from tempfile import TemporaryDirectory

    if file is None:
        yield sys.stdout.buffer
        return
    try:
        with TemporaryDirectory(prefix=".memory-export-", dir=file.parent) as scratch:
            (unfinished := Path(scratch) / "export").touch(mode=0o600)
            with unfinished.open("wb") as stream:
                yield stream
            if file.exists() and not file.is_file():
                raise InputError(
                    f"{file} is not a plain file. With no file, the export goes to standard output."
                )
            unfinished.replace(file)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from None
