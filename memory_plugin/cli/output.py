"""Results go to standard output, as JSON or for people; notes and progress bars go to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

# What people wrote must not move the cursor, retitle the window or reorder the line.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def result(self, value: object, in_words: str | None = None) -> None:
        """Prints one of the two. Tables and further words may follow, and are left out of JSON."""
        if self.as_json:
            import orjson

            self.raw(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        elif in_words is not None:
            self.say(in_words)

    def listing(
        self,
        entries: Sequence[object],
        if_none: str,
        heading: Sequence[str],
        rows: Iterable[Sequence[object]],
    ) -> None:
        """`entries` as JSON, or else `rows` as a table."""
        self.result(entries, None if entries else if_none)
        if entries:
            self.table(heading, rows)

    def say(self, words: str) -> None:
        if not self.as_json:
            _print(_harmless(words))

    def raw(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def note(self, words: str) -> None:
        print(_harmless(words), file=sys.stderr, flush=True)

    def table(self, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        if self.as_json:
            return
        columns = (Column(title, overflow="fold") for title in heading)
        table = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(heading)
        )
        for row in rows:
            table.add_row(*(Text(_harmless(_cell(value))) for value in row))
        console = Console(width=None if sys.stdout.isatty() else 200)  # so that a pipe gets ids in one piece
        with console.capture() as captured:
            console.print(table)
        _print("\n".join(line.rstrip() for line in captured.get().splitlines()))

    @contextmanager
    def progress(self, work: str) -> Iterator[Callable[[int, int], None]]:
        """Gives a function of how much is done, and of how much there is."""
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
        ) as bars:
            task = bars.add_task(work, total=None)
            yield lambda done, total: bars.update(task, completed=done, total=total)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.2f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
    return str(value)


def _print(words: str) -> None:
    print(words.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding), flush=True)


def _harmless(words: str) -> str:
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", words)
