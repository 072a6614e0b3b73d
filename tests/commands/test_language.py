from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from memory_plugin.commands.language import LOCALES
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("language", ["es", "ru"])
def test_a_catalogue_has_every_text_with_its_placeholders(language):
    found = extract_from_dir(LOCALES.parent, keywords={"say": None, "later": None})
    with (LOCALES / language / "LC_MESSAGES" / "messages.po").open("rb") as file:
        translated = {message.id: message.string for message in read_po(file) if message.id}
    assert translated.keys() == {message for _, _, message, *_ in found}
    for english, text in translated.items():
        assert text and placeholders(text) == placeholders(english), english


@pytest.mark.parametrize(
    ("tag", "title"), [("es-MX", "Memoria"), ("RU", "Память"), ("de", "Memory"), ("../es", "Memory")]
)
async def test_people_are_answered_in_their_language(world, tag, title):
    assert (await world.say(ANN_DM, "/memory", language=tag)).reply.title == title


async def test_a_groups_notice_does_not_follow_whoever_spoke_first(world):
    for who in (ANN, ANN_DM):
        await world.say(who, "привет", language="ru")
    assert "I remember" in world.last(ANN).text
    assert "запоминаю" in world.last(ANN_DM).text


async def test_a_groups_language_holds_for_its_notices_and_commands_until_it_is_unset(world):
    assert "en, es, ru" in (await world.say(ADMIN, "/memory language klingon")).text
    assert "Idioma" in (await world.say(ADMIN, "/memory language ES")).text
    await world.say(ANN, "привет", language="ru")
    assert "Recuerdo" in world.last(ANN).text
    assert (await world.say(BOB, "/memory", language="ru")).reply.title == "Memoria"
    assert (await world.say(ANN_DM, "/memory", language="ru")).reply.title == "Память"
    await world.say(ADMIN, "/memory language default")
    assert (await world.say(BOB, "/memory", language="ru")).reply.title == "Память"
