"""Words such as "yesterday" mean nothing a month later, so a note gets the date of its message."""

import re
from datetime import datetime, timedelta

from memory_plugin.language.lexicon import day_words, fold, phrases


def dated(note: str, quote: str, said_at: datetime) -> str:
    """The note with its relative days resolved, even where the model has left them out of it."""
    days = {f"{said_at + timedelta(days=offset):%Y-%m-%d}": word for word, offset in _days_in(quote, note)}
    remarks = [
        f"{word} = {day}" if fold(word) in fold(note) else day
        for day, word in days.items()
        if day not in note
    ]
    if not days and phrases("relative_times").search(fold(f"{note} {quote}")):
        remarks = [f"said on {said_at:%A %Y-%m-%d}"]
    return f"{note.rstrip('.')} ({', '.join(remarks)})" if remarks else note


def _days_in(*texts: str) -> list[tuple[str, int]]:
    text, found = fold(" ".join(texts)), []
    # The furthest first, or "the day after tomorrow" would be read as "tomorrow".
    for pattern in sorted(day_words(), key=lambda pattern: -abs(day_words()[pattern])):
        if match := re.search(rf"\b{pattern}\b", text):
            found.append((match[0], day_words()[pattern]))
            text = text.replace(match[0], "")
    return found
