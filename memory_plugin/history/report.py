"""What an import has done so far."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class ImportReport:
    total: int = 0  # entries to go through
    imported: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason: a `Refusal`, or a kind of entry
    chats: list[str] = field(default_factory=list)
    assumed_utc: bool = False  # the file has local times without a zone, and none was given

    def add(self, outcomes: Counter[str | None]) -> None:
        """Counts by the reason for skipping, which is None for what was imported."""
        self.imported += outcomes[None]
        self.skipped.update({str(why): count for why, count in outcomes.items() if why is not None})

    @property
    def done(self) -> int:
        return self.imported + self.skipped.total()


type OnProgress = Callable[[ImportReport], object]
