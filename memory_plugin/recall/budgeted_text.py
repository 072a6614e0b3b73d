"""Sections of lines that never grow past a budget of characters."""

from collections.abc import Iterable
from operator import itemgetter

from memory_plugin.model.items import Item
from memory_plugin.recall.lines import Labels, excerpt, safe_text

_SHORTEST_EXCERPT = 40
_LONG_LINE = 400  # characters that a text may always take; in a larger budget, a sixth of it


class BudgetedText:
    def __init__(self, headings: Iterable[str], budget: int, labels: Labels, query: str = "") -> None:
        self.room = budget
        self.items: dict[int, Item] = {}
        self._labels, self._query = labels, query
        self._longest = max(budget // 6, _LONG_LINE)
        self._sections: dict[str, list[tuple[tuple[float, int], str]]] = {heading: [] for heading in headings}

    def fill(self, share: float, entries: Iterable[tuple[str, Item]], most: int | None = None) -> list[int]:
        """Add items under their headings, in turn, within a share of the room that is left.

        The first is cut to fit if need be. Returns the ids of those added.
        """
        keep_free, added = self.room - int(self.room * share), list[int]()
        for heading, item in entries if most != 0 and self.room > _SHORTEST_EXCERPT else ():
            if item.id in self.items:
                continue
            label = self._labels.of(item)
            space = self._space(heading) - keep_free - len(label)
            text = safe_text(excerpt(item.text, self._longest, self._query))
            if len(text) > space:
                if added or space < _SHORTEST_EXCERPT:
                    break
                text = excerpt(text, space, self._query)
            self._append(heading, (item.at.timestamp(), item.id), label + text)
            self.items[item.id] = item
            added.append(item.id)
            if len(added) == most:
                break
        return added

    def write(self, share: float, heading: str, lines: Iterable[tuple[str, str]]) -> None:
        """Add pairs of label and text that are no stored item."""
        keep_free = self.room - int(self.room * share)
        for label, text in lines:
            space = self._space(heading) - keep_free - len(label)
            if space >= min(len(text), _SHORTEST_EXCERPT):
                self._append(heading, (0, 0), label + excerpt(safe_text(text[: space + 1]), space))

    def ids_under(self, heading: str) -> tuple[int, ...]:
        return tuple(item_id for (_, item_id), _ in sorted(self._sections[heading]))

    def __str__(self) -> str:
        """Each section in order of time."""
        return "\n\n".join(
            "\n".join([heading, *(line for _, line in sorted(lines, key=itemgetter(0)))])
            for heading, lines in self._sections.items()
            if lines
        )

    def _space(self, heading: str) -> int:
        """For one more line under this heading."""
        return self.room - 1 - (0 if self._sections[heading] else len(heading) + 2)

    def _append(self, heading: str, order: tuple[float, int], line: str) -> None:
        self.room = self._space(heading) - len(line)
        self._sections[heading].append((order, line))
