"""`context` and `search`: what the bot would be shown, as a given person in a given chat."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from memory_plugin.cli.names import identity_of
from memory_plugin.cli.shell import Shell
from memory_plugin.model.limits import BUDGET

if TYPE_CHECKING:
    from memory_plugin.model.items import Item
    from memory_plugin.recall import Hit

Query = Annotated[str, typer.Argument(help="What the person says or asks.")]
Person = Annotated[str, typer.Option("--person", "--as", help="Who asks, such as telegram:123.")]
Chat = Annotated[
    str | None, typer.Option("--chat", "--in", help="Where, such as telegram_-100002. By default, their DM.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Show each line's sources and the parts of its score.")
]

_EXCERPT = 60


async def context(
    shell: Shell,
    query: Query,
    person: Person,
    chat: Chat = None,
    budget: Annotated[int, typer.Option(min=0, help="The most characters.")] = BUDGET,
    explain: Explain = False,
) -> None:
    """Print the context that a handler would get."""
    memory = await shell.memory()
    found = await memory.context(await identity_of(memory, person, chat), query, budget=budget)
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
    person: Person,
    chat: Chat = None,
    limit: Annotated[int, typer.Option(min=1, help="The most results.")] = 10,
    explain: Explain = False,
) -> None:
    """Search all that a person may see in a chat."""
    memory = await shell.memory()
    hits = await memory.search(await identity_of(memory, person, chat), query, limit)
    shell.out.result(lines := [_line(hit.item, hit, explain) for hit in hits])
    if lines:
        _print(shell, lines, explain)
    else:
        shell.out.say("Nothing relevant was found.")


def _line(item: Item, hit: Hit | None, explain: bool) -> dict[str, Any]:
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
