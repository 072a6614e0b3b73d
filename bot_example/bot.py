"""The bot. Copy this file and `answers.py` to start your own."""

from aiogram import Bot, Dispatcher, F
from aiogram.filters import CommandStart
from aiogram.types import Message

from aiogram_memory import setup_memory
from bot_example.answers import answer
from memory_plugin import Memory, MemoryContext, MemoryTools


async def is_for_the_bot(message: Message, bot: Bot) -> bool:
    """In a group the bot remembers everything, but speaks only when mentioned or replied to."""
    replied_to = message.reply_to_message and message.reply_to_message.from_user
    if message.chat.type == "private" or (replied_to and replied_to.id == bot.id):
        return True
    return f"@{(await bot.me()).username}".lower() in (message.text or "").lower()


def build_dispatcher(memory: Memory) -> Dispatcher:
    dispatcher = Dispatcher()
    setup_memory(dispatcher, memory, menu=True)

    @dispatcher.message(CommandStart())
    async def greet(message: Message) -> None:
        await message.answer("Hello! I remember what you tell me. /memory shows and erases it.")

    @dispatcher.message(is_for_the_bot, F.text)
    async def reply(message: Message, memory_context: MemoryContext, memory_tools: MemoryTools) -> None:
        await message.reply(await answer(memory_context, memory_tools, memory.settings))

    return dispatcher
