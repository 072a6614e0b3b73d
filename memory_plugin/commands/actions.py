"""What a person asks for, whether they typed it, pressed a button or followed a deep link."""

import hashlib
import re
from dataclasses import dataclass

from memory_plugin.commands.platform import CommandNames

PREFIX = "mem_"
_LONGEST_PAYLOAD = 320  # a platform without buttons may have long chat ids

_COMMAND = re.compile(r"\s{0,8}/(?P<name>\w{1,64})(?:@(?P<bot>\w{1,64}))?(?:\s+|$)")
# Buttons and deep links share one form, so it keeps to the few characters that links allow.
_PAYLOAD = re.compile(PREFIX + r"([a-z]+)_([a-z0-9-]*)_([0-9a-f]*)_([!-~]*)")


@dataclass(frozen=True)
class Action:
    verb: str
    argument: str = ""
    group: str = ""
    """The group that it reads as, when its button or link is used elsewhere. Anyone can forge this."""
    addressee: str = ""
    """The `fingerprint` of the one person who may press it."""

    @property
    def payload(self) -> str:
        return f"{PREFIX}{self.verb}_{self.argument}_{self.addressee}_{self.group}"


@dataclass(frozen=True)
class DeepLink:
    payload: str


def fingerprint(person: str) -> str:
    return hashlib.blake2s(person.encode(), digest_size=4).hexdigest()


def parse_command(text: str, names: CommandNames, bot_username: str | None) -> Action | DeepLink | None:
    """None if the text is not one of our commands."""
    if not (command := _COMMAND.match(text)):
        return None
    if command["bot"] and command["bot"].lower() != (bot_username or "").lower():
        return None
    name, rest = command["name"].lower(), text[command.end() :].strip()
    if name == names.memory:
        verb, argument = split_word(rest)
        return Action(verb.lower() or "panel", argument)
    if name == names.unblock:
        return Action("unblock", rest)
    if name == names.privacy:
        return Action("privacy", rest)
    return DeepLink(rest) if name == "start" and rest.startswith(PREFIX) else None


def names_the_bot(text: str) -> bool:
    command = _COMMAND.match(text)
    return bool(command and command["bot"])


def parse_payload(payload: str) -> Action | None:
    if len(payload) > _LONGEST_PAYLOAD or not (parts := _PAYLOAD.fullmatch(payload)):
        return None
    verb, argument, addressee, group = parts.groups()
    return Action(verb, argument, group, addressee)


def split_word(text: str) -> tuple[str, str]:
    first, rest, *_ = *text.split(maxsplit=1), "", ""
    return first, rest


def parse_number(text: str) -> int | None:
    """A whole number as people type it, "12" or "#12", small enough for any database."""
    digits = text.removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) <= 15 else None
