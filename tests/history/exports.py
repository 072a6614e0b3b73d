"""Made-up files in the layout of Telegram Desktop's JSON export."""

import json
from datetime import UTC, datetime

from memory_plugin import PlatformIdentity

START = 1_700_000_000
NAMES = {1: "Ann", 2: "Bob", 3: "Cy", 99: "The bot"}

ann = PlatformIdentity.in_group("telegram", "1", "-1000000000500", "Ann")
bob = PlatformIdentity.in_group("telegram", "2", "-1000000000500", "Bob")
ann_in_basic_group = PlatformIdentity.in_group("telegram", "1", "-500", "Ann")


def sent(number):
    return datetime.fromtimestamp(START + 60 * number, UTC)


def said(number, author, text, **fields):
    return {
        "id": number,
        "type": "message",
        "date": f"{sent(number):%Y-%m-%dT%H:%M:%S}",
        "date_unixtime": str(START + 60 * number),
        "from": NAMES[author],
        "from_id": f"user{author}",
        "text": text,
        **fields,
    }


def chat(*messages, kind="private_supergroup", number=500, name="Climbers"):
    return {"name": name, "type": kind, "id": number, "messages": list(messages)}


def account(*chats, left=()):
    return {
        "about": "",
        "personal_information": {"user_id": 1},
        "chats": {"list": list(chats)},
        "left_chats": {"list": list(left)},
    }


def as_text(document):
    return json.dumps(document, indent=1, ensure_ascii=False)


def saved(folder, document, name="result.json"):
    (path := folder / name).write_text(as_text(document), encoding="utf-8")
    return path


def climbers(**options):
    return chat(
        said(1, 1, "The rope is in locker 47"),
        said(2, 2, ["Who has ", {"type": "bold", "text": "the key"}, "?"], reply_to_message_id=1),
        said(3, 1, "I keep it under the flowerpot", reply_to_message_id=2),
        **options,
    )
