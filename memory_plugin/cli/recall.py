"""What the bot would be shown, as a given person in a given chat."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import Shell, Speaker, Where
from memory_plugin.model.errors import InputError
from memory_plugin.model.items import Item, Kind
from memory_plugin.model.limits import BUDGET

if TYPE_CHECKING:
    from memory_plugin import Hit

_TIME = "A date or time such as 2026-05-01 or 2026-05-01T18:00, or how long ago: 90m, 12h, 3d, 2w."
Query = Annotated[str, typer.Argument(help="What the person says or asks.")]
Since = Annotated[str | None, typer.Option(help=_TIME)]
Until = Annotated[str | None, typer.Option(help="Before this time, written as for --since.")]
Author = Annotated[str | None, typer.Option(help="Only this person's, by id, @username or name.")]
Limit = Annotated[int, typer.Option(min=1, help="The most results.")]
Explain = Annotated[
    bool, typer.Option("--explain", help="Show each line's sources and the parts of its score.")
]

_EXCERPT = 60


async def context(
    shell: Shell,
    query: Query,
    person: Speaker,
    chat: Where = None,
    budget: Annotated[int, typer.Option(min=0, help="The most characters.")] = BUDGET,
    explain: Explain = False,
) -> None:
    """Print the context that a handler would get."""
    memory, identity = await shell.speaker(person, chat)
    found = await memory.context(identity, query, budget=budget)
    hits = {hit.item.id: hit for hit in found.hits}
    lines = [_line(item, hits.get(item.id), explain) for item in found.items]
    shell.out.result({"formatted": found.formatted, "items": lines}, found.formatted)
    if not found.formatted:
        shell.out.note("The context is empty.")
    elif explain:
        shell.out.say("")
        _print(shell, [line | {"text": _excerpt(line["text"])} for line in lines], explain)


async def search(
    shell: Shell,
    query: Query,
    person: Speaker,
    chat: Where = None,
    since: Since = None,
    until: Until = None,
    author: Author = None,
    kind: Annotated[
        list[Kind] | None,
        typer.Option(
            case_sensitive=False, metavar="KIND", help="Only this kind, such as fact. May be repeated."
        ),
    ] = None,
    limit: Limit = 10,
    explain: Explain = False,
) -> None:
    """Search all that a person may see in a chat."""
    start, end = _time(shell, since), _time(shell, until)
    memory, identity = await shell.speaker(person, chat)
    hits = await memory.search(
        identity, query, limit, since=start, until=end, author=author, kinds=kind or None
    )
    shell.out.result(lines := [_line(hit.item, hit, explain) for hit in hits])
    if lines:
        _print(shell, lines, explain)
    else:
        shell.out.say("Nothing relevant was found.")


async def messages(
    shell: Shell,
    person: Speaker,
    chat: Where = None,
    since: Since = None,
    until: Until = None,
    author: Author = None,
    thread: Annotated[str | None, typer.Option(help="Only this forum topic, by its id.")] = None,
    limit: Limit = 100,
) -> None:
    """Read the messages that a person may see in a chat, oldest first."""
    start, end = _time(shell, since), _time(shell, until)
    memory, identity = await shell.speaker(person, chat)
    found = await memory.messages(
        identity, since=start, until=end, author=author, thread_id=thread, limit=limit
    )
    list_items(shell, found, "There are no such messages.")


async def facts(
    shell: Shell,
    person: Speaker,
    chat: Where = None,
    about: Annotated[str | None, typer.Option(help="Another person, by id, @username or name.")] = None,
) -> None:
    """List what is known of someone, as far as a person may see it in a chat."""
    memory, identity = await shell.speaker(person, chat)
    list_items(shell, await memory.facts(identity, about=about), "Nothing is known of them there.")


async def who(
    shell: Shell,
    topic: Annotated[str, typer.Argument(help="Such as taxes.")],
    person: Speaker,
    chat: Where = None,
) -> None:
    """List the people who have shown that they know a topic, with the evidence."""
    memory, identity = await shell.speaker(person, chat)
    found = await memory.who_knows(identity, topic)
    rows = [
        {"person": each.person, "name": each.name, "evidence": [_line(item) for item in each.evidence]}
        for each in found
    ]
    cells = (
        (each.person, each.name, "\n".join(_excerpt(item.text) for item in each.evidence)) for each in found
    )
    shell.out.listing(rows, "Nobody has shown that.", ["Person", "Name", "Evidence"], cells)


async def digest(shell: Shell, person: Speaker, chat: Where = None, since: Since = None) -> None:
    """Sum up what happened since a person last spoke in a chat. The model writes it, if one is set."""
    start = _time(shell, since)
    memory, identity = await shell.speaker(person, chat)
    found = await memory.digest(identity, since=start)
    points = [
        {"text": point.text, "thread_id": point.thread_id, "sources": [_line(item) for item in point.sources]}
        for point in found.points
    ]
    shell.out.result(
        {"since": found.since, "messages": found.messages, "by_model": found.by_model, "points": points},
        "\n".join([counted(found.messages, "message"), *(f"- {point.text}" for point in found.points)]),
    )


def list_items(shell: Shell, items: list[Item], if_none: str) -> None:
    rows = ([str(item.id), item.at, item.name or item.author, item.text] for item in items)
    shell.out.listing([_line(item) for item in items], if_none, ["Item", "When (UTC)", "Who", "Text"], rows)


def _time(shell: Shell, typed: str | None) -> datetime | None:
    """One with no zone is in that of the settings."""
    from zoneinfo import ZoneInfo

    if typed is None:
        return None
    if ago := re.fullmatch(r"([0-9]{1,4}) ?([mhdw])", typed.strip().lower()):
        unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[ago[2]]
        return datetime.now(UTC) - timedelta(**{unit: int(ago[1])})
    try:
        time = datetime.fromisoformat(typed.strip())
    except ValueError:
        raise InputError(f"{typed} cannot be read as a time. {_TIME}") from None
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(shell.settings.timezone))


def _line(item: Item, hit: Hit | None = None, explain: bool = False) -> dict[str, Any]:
    line = {
        "id": item.id,
        "score": hit and float(hit.score),
        "kind": item.kind,
        "chat": item.home,
        "author": item.author,
        "name": item.name,
        "at": item.at,
        "text": item.text,
        "message_ids": item.message_ids,
    }
    parts = {name: float(part) for name, part in hit.parts.items() if part} if hit and explain else {}
    return line | ({"parts": parts} if explain else {})


def _print(shell: Shell, lines: list[dict[str, Any]], explain: bool) -> None:
    rows = (
        [str(line["id"]), line["score"], line["at"], line["name"] or line["author"], _text(line, explain)]
        for line in lines
    )
    shell.out.table(["Item", "Score", "When (UTC)", "Who", "Text"], rows)


def _text(line: dict[str, Any], explain: bool) -> str:
    if not explain:
        return str(line["text"])
    sources = ", ".join(line["message_ids"])
    origin = f"{line['kind']} in {line['chat']}" + (f"; message ids {sources}" if sources else "")
    parts = sorted(line["parts"].items(), key=lambda part: -abs(part[1]))
    score = ", ".join(f"{name} {part:+.2f}" for name, part in parts if abs(part) >= 0.005)
    return f"{line['text']}\n  source: {origin}\n  score: {score or 'none; it is recent, or always shown'}"


def _excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"
