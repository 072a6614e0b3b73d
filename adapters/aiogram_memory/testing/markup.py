"""Telegram's HTML: the few tags that it accepts, and the text that is left of them."""

import html
import re

from aiogram_memory.testing.world import Refusal, bad_request

_TAGS = {
    *("a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "span", "strike", "strong"),
    *("tg-emoji", "tg-spoiler", "tg-time", "u"),
}
# Every "<" opens a tag for Telegram, so a stray one is an error there and here.
_TAG = re.compile(r"<(?P<closing>/?)(?P<name>[^\s<>]*)[^<>]*(?P<end>>?)")


def parse_html(markup: str) -> str:
    open_tags: list[str] = []
    for tag in _TAG.finditer(markup):
        name = tag["name"].lower()
        if name not in _TAGS or not tag["end"]:
            raise _unparsable(f'Unsupported start tag "{name}"')
        if not tag["closing"]:
            open_tags.append(name)
        elif not open_tags or open_tags.pop() != name:
            raise _unparsable(f'Unmatched end tag "{name}"')
    if open_tags:
        raise _unparsable(f'Can\'t find end tag corresponding to start tag "{open_tags[-1]}"')
    return html.unescape(_TAG.sub("", markup))


def _unparsable(cause: str) -> Refusal:
    return bad_request(f"can't parse entities: {cause}")
