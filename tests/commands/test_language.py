from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from memory_plugin.commands.language import LOCALES
from tests.commands.world import ANN_DM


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
