"""What happens in a chat besides talk: joins and leaves, upgrades, timers, reactions, deletions."""

from dataclasses import replace
from datetime import timedelta

from aiogram import Bot
from aiogram.types import (
    BusinessMessagesDeleted,
    ChatMemberUpdated,
    Message,
    MessageReactionUpdated,
    ReactionTypeEmoji,
    TelegramObject,
)

from aiogram_memory.audience import ChatType, business_chat, chat_with_id, speaker_in, type_of_chat
from aiogram_memory.delivery import TelegramPlatform, is_present
from aiogram_memory.turn import TelegramTurn
from memory_plugin import Memory
from memory_plugin.adapter import Adapter


def is_chat_event(event: TelegramObject) -> bool:
    if isinstance(event, Message):
        return bool(
            event.new_chat_members
            or event.left_chat_member
            or event.forum_topic_created
            or event.forum_topic_edited
            or event.migrate_to_chat_id
            or event.migrate_from_chat_id
            or event.message_auto_delete_timer_changed
        )
    return isinstance(event, ChatMemberUpdated | MessageReactionUpdated | BusinessMessagesDeleted)


async def note(adapter: Adapter, turn: TelegramTurn) -> None:
    memory, event = await adapter.memory_of(turn.account_id), turn.event
    if isinstance(event, Message) and (turn.platform or turn.chat_type is ChatType.CHANNEL):
        await _note_service_message(memory, turn, event)
    elif isinstance(event, ChatMemberUpdated):
        await _note_membership(memory, turn.bot, event)
    elif isinstance(event, MessageReactionUpdated) and event.user:
        emojis = [each.emoji for each in event.new_reaction if isinstance(each, ReactionTypeEmoji)]
        await memory.react(speaker_in(event.chat, event.user), str(event.message_id), emojis)
    elif isinstance(event, BusinessMessagesDeleted):
        for message_id in event.message_ids:
            await memory.erase.message(
                business_chat(event.business_connection_id, event.chat), str(message_id)
            )


async def greet(adapter: Adapter, turn: TelegramTurn, change: ChatMemberUpdated) -> None:
    """Tell a group that the bot has just entered what it does."""
    if type_of_chat(change.chat) is ChatType.GROUP and _is_about(turn.bot, change) and _arrives(change):
        await turn.look_up_username()
        incoming = replace(turn.incoming, who=speaker_in(change.chat, change.from_user))
        platform = TelegramPlatform(turn.bot, change.chat, change.from_user)
        await (await adapter.account(turn.account_id)).commands.greet(incoming, platform)


async def _note_service_message(memory: Memory, turn: TelegramTurn, message: Message) -> None:
    bot, here = turn.bot, chat_with_id(message.chat.id)
    if (
        (topic := message.forum_topic_created or message.forum_topic_edited)
        and topic.name
        and turn.who.thread_id
    ):
        await memory.events.topic_named(turn.who, topic.name)
    if message.migrate_to_chat_id:
        await memory.events.moved(here, chat_with_id(message.migrate_to_chat_id))
    if message.migrate_from_chat_id:
        await memory.events.moved(chat_with_id(message.migrate_from_chat_id), here)
    if timer := message.message_auto_delete_timer_changed:
        await memory.events.set_auto_delete(
            here, timedelta(seconds=timer.message_auto_delete_time), message.date
        )
    for member in message.new_chat_members or ():
        if member.id != bot.id:
            await memory.events.member_joined(speaker_in(message.chat, member), message.date)
    if (leaver := message.left_chat_member) and leaver.id != bot.id:
        await memory.events.member_left(speaker_in(message.chat, leaver), message.date)


async def _note_membership(memory: Memory, bot: Bot, change: ChatMemberUpdated) -> None:
    if is_present(change.old_chat_member) == is_present(change.new_chat_member):
        return
    if _is_about(bot, change):
        # In a DM this is the person blocking or unblocking the bot.
        note_bot = memory.events.bot_added if _arrives(change) else memory.events.bot_removed
        await note_bot(chat_with_id(change.chat.id))
    elif type_of_chat(change.chat) is ChatType.GROUP:
        note_member = memory.events.member_joined if _arrives(change) else memory.events.member_left
        await note_member(speaker_in(change.chat, change.new_chat_member.user), change.date)


def _is_about(bot: Bot, change: ChatMemberUpdated) -> bool:
    return change.new_chat_member.user.id == bot.id


def _arrives(change: ChatMemberUpdated) -> bool:
    return is_present(change.new_chat_member) and not is_present(change.old_chat_member)
