"""Files as people really have them, and as nobody should."""

import gzip
import json
from asyncio import Runner
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugin import InputError, LimitError, Memory, Settings
from memory_plugin.history import json_file
from memory_plugin.history.survey import survey
from tests.history.exports import account, as_text, chat, climbers, said
from tests.support.lived_in import lived_in
from tests.support.looking import texts

SECRET = "Привет, locker 47"
CLEAN = as_text(chat(said(1, 1, SECRET)))
HTML = b"<!DOCTYPE html>\n<html>"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        json.dumps(json.loads(CLEAN), sort_keys=True, separators=(",", ":")).encode(),
    ],
    ids=["byte-order mark", "UTF-16", "CRLF", "sorted and minified"],
)
async def test_a_file_saved_again_reads_the_same(memory, tmp_path, data):
    (tmp_path / "result.json").write_bytes(data)
    await memory.history.import_file(tmp_path)
    assert await texts(memory) == [SECRET]


@pytest.mark.parametrize("chunk", [1, 2, 3, 5, 7, 65_536])
def test_hex_escapes_are_repaired_across_any_edge(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(json_file, "_CHUNK", chunk)
    (path := tmp_path / "a.json").write_text(r'["a\x01b \\x41 \\\x1F\\\\ end", "\x07"]')
    assert list(json_file.values_at(path, "item")) == ["a\x01b \\x41 \\\x1f\\\\ end", "\x07"]


@pytest.mark.parametrize("chunk", [40, 41, 53, 65_536])
def test_an_unquoted_document_id_is_repaired(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(json_file, "_CHUNK", chunk)
    entity = '{\n "type": "custom_emoji",\n "document_id": stickers/a (1).webp,\n "text": "x"\n}'
    (path := tmp_path / "a.json").write_text(f"[\n{','.join([entity] * 20)}]")
    assert [each["text"] for each in json_file.values_at(path, "item")] == ["x"] * 20


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (CLEAN.encode()[:-9], "cut off"),
        (CLEAN.encode()[: CLEAN.encode().index("вет".encode()) + 1], "cut off"),
        (HTML, "HTML"),
        (gzip.compress(CLEAN.encode()), "compressed"),
        (CLEAN.encode("cp1251"), "not UTF-8"),
        (CLEAN.replace('47"', '47" x').encode(), "not valid JSON"),
        (CLEAN.encode() * 2, "not valid JSON"),
        (b'{"name": "left-pad", "type": "module"}', "holds no chats"),
        (b'{"messages": [{"role": "user", "content": "Hi"}]}', "holds no chats"),
        (b"[1, 2]", "holds no chats"),
        (b'{"format": "memory-plugin", "version": 3, "records": []}', "newer version"),
        (b'{"format": "memory-plugin", "version": 1, "records": [{"type": "chat"}]}', "Record 1 .* chat"),
        (b"[" * 1_000_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_file_is_named_for_what_it_is_and_changes_nothing(memory, tmp_path, data, cause):
    (tmp_path / "result.json").write_bytes(data)
    with pytest.raises(InputError, match=cause) as error:
        await memory.history.import_file(tmp_path / "result.json")
    assert "locker" not in str(error.value)
    assert not await texts(memory)


def test_a_folder_of_html_and_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        survey(tmp_path)
    (tmp_path / "messages.html").write_bytes(HTML)
    with pytest.raises(InputError, match="HTML"):
        survey(tmp_path)


def test_an_endless_entry_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_file, "MAX_ENTRY", 200_000)
    (tmp_path / "result.json").write_text(as_text(chat(said(1, 1, "a" * 1_000_000))))
    with pytest.raises(LimitError):
        survey(tmp_path)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(
        [
            2**33 + 5,
            2**70,
            "user0",
            "channel7",
            "bot_chat",
            "9" * 30,
            "0001-01-01T00:00:00",
            "\ud83d",
            "\udc00",
        ]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "id", "a"]), inner, max_size=2)
    ),
    max_leaves=4,
)
RICH_ENTRY = said(4, 1, "", edited="2024-01-01T00:00:00", poll={"question": "Q", "answers": [{"text": "A"}]})
SEEDS = [
    chat(*climbers()["messages"], RICH_ENTRY),
    account(
        climbers(kind="private_group"), chat(said(1, 1, "Hi"), said(2, 99, "Hi"), kind="bot_chat", number=99)
    ),
]


def places(value):
    """Every container and key in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@st.composite
def mutants(draw, seeds):
    document = json.loads(json.dumps(draw(st.sampled_from(seeds))))
    for _ in range(draw(st.integers(1, 3))):
        container, key = draw(st.sampled_from(list(places(document))))
        if draw(st.integers(0, 4)):
            container[key] = draw(ANY_JSON)
        elif len(container) > 1:
            del container[key]
    data = json.dumps(document).encode()
    if draw(st.integers(0, 4)) == 4:
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.integers(0, 4)) :]
    return data


def test_fuzzed_files_are_imported_or_refused_and_leave_a_readable_store(tmp_path):

    memory, path = Memory(Settings(data_dir=tmp_path / "data"), background=False), tmp_path / "result.json"
    agents = (memory.agent(f"agent{number}") for number in range(10**6))

    async def own_export():
        await lived_in(memory)
        with path.open("wb") as file:
            await memory.history.export(file)
        return json.loads(path.read_bytes())

    async def attempt(agent):
        with suppress(InputError):
            found = await agent.history.survey(path)
            chosen = [each.key for each in found.chats if each.key]
            report = await agent.history.import_file(found, chats=chosen)
            assert report.done == report.total
        assert len(await texts(agent)) <= sum((await agent.stats()).by_kind.values())

    with Runner() as runner:

        @settings(max_examples=250)
        @given(mutants([*SEEDS, runner.run(own_export())]))
        def check(data):
            path.write_bytes(data)
            runner.run(attempt(next(agents)))

        try:
            check()
        finally:
            runner.run(memory.close())
