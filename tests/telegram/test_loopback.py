"""The loopback Bot API refuses what Telegram refuses."""

import pytest
from aiogram import Bot, Dispatcher, exceptions
from aiogram.types import BufferedInputFile

from aiogram_memory.testing import LoopbackBotAPI, LoopbackTelegram
from tests.telegram.harness import raw_message


@pytest.fixture
async def telegram():
    async with LoopbackTelegram(Dispatcher()) as running:
        yield running


def keyboard(data):
    return {"inline_keyboard": [[{"text": "Go", "callback_data": data}]]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"text": "x" * 4097}, "too long"),
        ({"text": "🙂" * 2049}, "too long"),
        ({"text": "1 < 2", "parse_mode": "HTML"}, "Unsupported start tag"),
        ({"text": "<div>a</div>", "parse_mode": "HTML"}, "Unsupported start tag"),
        ({"text": "<b>a", "parse_mode": "HTML"}, "find end tag"),
        ({"text": "<b><i>a</b></i>", "parse_mode": "HTML"}, "Unmatched end tag"),
        ({"text": "a", "reply_markup": keyboard("я" * 33)}, "BUTTON_DATA_INVALID"),
        ({"text": "a", "reply_to_message_id": 99}, "not found"),
    ],
)
async def test_bad_messages_are_refused(telegram, arguments, cause):
    with pytest.raises(exceptions.TelegramBadRequest, match=cause):
        await telegram.bot.send_message(telegram.group("Club").id, **arguments)


async def test_limits_apply_to_the_parsed_text(telegram):
    sent = await telegram.bot.send_message(
        telegram.group("Club").id, f"<b>{'&lt;' * 4096}</b>", parse_mode="HTML"
    )

    assert sent.text == "<" * 4096


async def test_the_bot_may_not_write_first(telegram):
    ann = telegram.person("Ann")
    with pytest.raises(exceptions.TelegramForbiddenError):
        await telegram.bot.send_message(ann.id, "Hello")

    await ann.say("/start")
    sent = await telegram.bot.send_document(ann.id, BufferedInputFile(b"\x00data", "a.bin"))

    assert (sent.document.file_name, telegram.download(sent)) == ("a.bin", b"\x00data")


async def test_errors_arrive_as_aiograms_exceptions(telegram):
    group = telegram.group("Club", basic=True)
    supergroup = await telegram.upgrade(group, by=telegram.person("Ann"))
    telegram.api.fail("getChat", 429, retry_after=7)

    with pytest.raises(exceptions.TelegramRetryAfter) as flood:
        await telegram.bot.get_chat(group.id)
    with pytest.raises(exceptions.TelegramMigrateToChat) as moved:
        await telegram.bot.get_chat(group.id)
    with pytest.raises(exceptions.TelegramUnauthorizedError):
        await Bot("1:wrong", session=telegram.bot.session).get_me()

    assert (flood.value.retry_after, moved.value.migrate_to_chat_id) == (7, supergroup.id)


async def test_updates_stay_until_confirmed_and_follow_the_subscription():
    async with LoopbackBotAPI() as api:
        bot = api.bot()
        for kind in ("message", "edited_message", "message", "message"):
            await api.push(**{kind: raw_message("Hi")})

        async def ids(**arguments):
            return [update.update_id for update in await bot.get_updates(**arguments)]

        assert await ids(limit=2) == [1, 2]
        assert await ids(allowed_updates=["message"]) == [1, 3, 4]
        assert await ids(offset=4) == [4]
        assert await ids(offset=5) == []
