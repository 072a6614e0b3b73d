"""The Bot API methods that the stand-in implements, with Telegram's limits."""

import json
import time
from collections.abc import Callable

from aiogram.types import AcceptedGiftTypes, BotFullInfo

from aiogram_memory.testing.markup import parse_html
from aiogram_memory.testing.world import Json, Room, World, bad_request, flags_off

_TEXT_LIMITS = {"text": 4096, "caption": 1024}
_ALERT_LIMIT = 200
_DOWNLOAD_LIMIT = 20 * 1024 * 1024
_BUTTON_DATA_BYTES = 64


def get_me(world: World, _: Json) -> Json:
    return flags_off(BotFullInfo) | {"can_join_groups": True} | world.bot


def get_chat(world: World, params: Json) -> Json:
    room = world.room_open_to_bot(params["chat_id"])
    return {
        **room.chat,
        "accent_color_id": 0,
        "max_reaction_count": 11,
        "accepted_gift_types": flags_off(AcceptedGiftTypes),
        "message_auto_delete_time": room.auto_delete_seconds,
        "has_visible_history": (room.has_visible_history and not room.is_private) or None,
        "has_protected_content": room.has_protected_content or None,
    }


def get_file(world: World, params: Json) -> Json:
    if (data := world.files.get(file_id := params["file_id"])) is None:
        raise bad_request("invalid file_id")
    if len(data) > _DOWNLOAD_LIMIT:
        raise bad_request("file is too big")
    return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), "file_path": file_id}


def get_chat_member(world: World, params: Json) -> Json:
    room = world.room_open_to_bot(params["chat_id"])
    stranger = {"id": int(params["user_id"]), "is_bot": False, "first_name": "Stranger"}
    return room.membership(room.members.get(int(params["user_id"]), stranger))


def get_chat_administrators(world: World, params: Json) -> list[Json]:
    room = world.room_open_to_bot(params["chat_id"])
    if room.is_private:
        raise bad_request("there are no administrators in the private chat")
    admins = (user for user in room.members.values() if user["id"] in room.admin_ids)
    return [room.membership(user) for user in admins if not user["is_bot"]]


def send_message(world: World, params: Json) -> Json:
    return _send(world, params, _checked_text(params, "text"))


def send_document(world: World, params: Json) -> Json:
    file = _keep_file(world, params["document"])
    return _send(world, params, {"document": file, **_checked_text(params, "caption")})


def send_photo(world: World, params: Json) -> Json:
    photo = {**_keep_file(world, params["photo"]), "width": 1, "height": 1}
    return _send(world, params, {"photo": [photo], **_checked_text(params, "caption")})


def edit_message_text(world: World, params: Json) -> Json:
    return _edit(world, params, _checked_text(params, "text"))


def edit_message_reply_markup(world: World, params: Json) -> Json:
    return _edit(world, params, {})


def delete_message(world: World, params: Json) -> bool:
    room = world.room_open_to_bot(params["chat_id"])
    if room.messages.pop(int(params["message_id"]), None) is None:
        raise bad_request("message to delete not found")
    return True


def answer_callback_query(world: World, params: Json) -> bool:
    if len(params.get("text", "")) > _ALERT_LIMIT:
        raise bad_request("MESSAGE_TOO_LONG")
    world.alerts.append(params.get("text", ""))
    return True


def get_my_commands(world: World, params: Json) -> list[Json]:
    return world.menus.get(_menu_key(params), [])


def set_my_commands(world: World, params: Json) -> bool:
    world.menus[_menu_key(params)] = json.loads(params["commands"])
    return True


def send_chat_action(world: World, params: Json) -> bool:
    return bool(world.room_open_to_bot(params["chat_id"]))


def acknowledge(world: World, params: Json) -> bool:
    return True


METHODS: dict[str, Callable[[World, Json], object]] = {
    "answerCallbackQuery": answer_callback_query,
    "deleteMessage": delete_message,
    "deleteWebhook": acknowledge,
    "editMessageReplyMarkup": edit_message_reply_markup,
    "editMessageText": edit_message_text,
    "getChat": get_chat,
    "getChatAdministrators": get_chat_administrators,
    "getChatMember": get_chat_member,
    "getFile": get_file,
    "getMe": get_me,
    "getMyCommands": get_my_commands,
    "sendChatAction": send_chat_action,
    "sendDocument": send_document,
    "sendMessage": send_message,
    "sendMessageDraft": acknowledge,
    "sendPhoto": send_photo,
    "setMessageReaction": acknowledge,
    "setMyCommands": set_my_commands,
    "setWebhook": acknowledge,
}


def _send(world: World, params: Json, content: Json) -> Json:
    room = world.room_open_to_bot(params["chat_id"])
    content |= {"reply_markup": _checked_keyboard(params), "reply_to_message": _replied_to(room, params)}
    if "message_thread_id" in params:
        content |= {"message_thread_id": int(params["message_thread_id"]), "is_topic_message": True}
    if params.get("protect_content") == "true":
        content["has_protected_content"] = True
    message = room.post(world.bot, content)
    world.output.append(message)
    return message


def _edit(world: World, params: Json, content: Json) -> Json:
    room = world.room_open_to_bot(params["chat_id"])
    before = room.messages.get(int(params["message_id"]))
    if before is None or before["from"] != world.bot:
        raise bad_request("message to edit not found")
    after = {**before, **content, "reply_markup": _checked_keyboard(params)}
    if after == before:
        raise bad_request("message is not modified")
    after["edit_date"] = int(time.time())
    room.messages[after["message_id"]] = after
    world.output.append(after)
    return after


def _checked_text(params: Json, field: str) -> Json:
    text = params.get(field, "")
    if params.get("parse_mode", "").lower() == "html":
        text = parse_html(text)
    text = text.strip()
    if field == "text" and not text:
        raise bad_request("message text is empty")
    if len(text.encode("utf-16-le")) // 2 > _TEXT_LIMITS[field]:
        raise bad_request("message is too long" if field == "text" else "message caption is too long")
    return {field: text or None}


def _checked_keyboard(params: Json) -> Json | None:
    rows = json.loads(params.get("reply_markup", "{}")).get("inline_keyboard")
    for row in rows or []:
        if any(len(button.get("callback_data", "").encode()) > _BUTTON_DATA_BYTES for button in row):
            raise bad_request("BUTTON_DATA_INVALID")
    return {"inline_keyboard": rows} if rows else None


def _replied_to(room: Room, params: Json) -> Json | None:
    link = json.loads(params.get("reply_parameters", "{}"))
    message_id = link.get("message_id") or params.get("reply_to_message_id")
    if not message_id:
        return None
    if int(message_id) in room.messages:
        return {**room.messages[int(message_id)], "reply_to_message": None}
    if link.get("allow_sending_without_reply") or "allow_sending_without_reply" in params:
        return None
    raise bad_request("message to be replied not found")


def _keep_file(world: World, file: str | tuple[str, bytes]) -> Json:
    if isinstance(file, str):
        return {"file_id": file, "file_unique_id": file}
    name, data = file
    return {**world.keep_file(data), "file_name": name}


def _menu_key(params: Json) -> str:
    scope = json.loads(params.get("scope", "{}")).get("type", "default")
    return f"{scope}:{params.get('language_code', '')}"
