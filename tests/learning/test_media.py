import pytest

from memory_plugin.learning.model import ModelUnavailable
from memory_plugin.model.errors import InputError
from tests.support.model_server import Status


@pytest.mark.parametrize(
    ("mime_type", "filename", "part"),
    [
        ("image/jpeg", None, "image_url"),
        ("application/pdf", "a.pdf", "file"),
        ("application/octet-stream", "Menu.TXT", "text"),
        ("audio/ogg; codecs=opus", None, "input_audio"),
    ],
)
async def test_a_file_goes_to_the_chat_model(served, mime_type, filename, part):
    assert await served.memory.learning.describe_media(b"soup of the day", mime_type, filename) == "A file."
    assert served.server.calls[0].messages[-1]["content"][0]["type"] == part


async def test_speech_goes_to_the_transcription_model_under_the_daily_cap(served):
    await served.restart(transcription_model="openai/whisper-1", llm_daily_calls=1)
    assert await served.memory.learning.describe_media(b"OggS", "audio/ogg") == "whisper-1 heard speech.ogg"
    with pytest.raises(ModelUnavailable, match="llm_daily_calls"):
        await served.memory.learning.describe_media(b"OggS", "audio/ogg")


async def test_a_model_that_takes_no_pictures_still_learns(served):
    served.server.answers["media"] = Status(400)
    for _ in range(4):
        with pytest.raises(Exception, match="400"):
            await served.memory.learning.describe_media(b"JFIF", "image/jpeg")
    await served.memory.learning.check_model()


@pytest.mark.parametrize(("data", "mime_type"), [(b"", "image/png"), (b"PK", "application/zip")])
async def test_what_cannot_be_described_costs_no_call(scene, data, mime_type):
    with pytest.raises(InputError):
        await scene.memory.learning.describe_media(data, mime_type)
    assert scene.server.calls == []
