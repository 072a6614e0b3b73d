"""Each check passes with its workaround and fails without. When the second stops being so, delete both."""

import asyncio
import json
from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pytest
from xmtp import Group
from xmtp_bindings import xmtpv3 as ffi
from xmtp_content_type_reaction import ContentTypeReaction

from memory_plugin import SettingsError
from xmtp_memory import native, requirements
from xmtp_memory.testing import until
from xmtp_memory.workarounds import APPLIED


async def create_client(world):
    assert (await world.network.person("Cat")).client.installation_id


async def decode_replies(world):
    await world.ann.say("Yes.", world.club, reply_to=await world.club.send("Coming?"))
    assert (await world.ann.read(world.club))[-1].content.content == "Yes."


encode_replies = decode_replies


async def skip_undecodable(world):
    await native.handle(world.club).send(b"\xff", ffi.FfiSendMessageOpts(should_push=False))
    assert (await world.ann.read(world.club))[-1].content is None


async def recognize_reactions(world):
    await world.ann.react("👍", await world.club.send("Coming?"), world.club)
    assert (await world.ann.read(world.club))[-1].content_type_id == str(ContentTypeReaction)


async def create_groups(world):
    group = await world.ann.client.conversations.new_group([world.identifier.value])
    assert world.bob_id in await group.members()


async def add_by_inbox(world):
    await native.handle(world.club).remove_members([world.bob_id])
    await world.club.add_members([world.bob_id])
    assert world.bob_id in await world.club.members()


async def add_by_identifier(world):
    await native.handle(world.club).remove_members([world.bob_id])
    await world.club.add_members_by_identifiers([world.identifier])
    assert world.bob_id in await world.club.members()


async def remove_by_inbox(world):
    await native.handle(world.club).add_members([world.bob_id])
    await world.club.remove_members([world.bob_id])
    assert world.bob_id not in await world.club.members()


async def remove_by_identifier(world):
    await native.handle(world.club).add_members([world.bob_id])
    await world.club.remove_members_by_identifiers([world.identifier])
    assert world.bob_id not in await world.club.members()


async def hash_identifiers(world):
    assert list((await world.ann.client.can_message([world.identifier])).values()) == [True]


async def close_opening_streams(world):
    stream = world.ann.client.conversations.stream()
    try:
        await stream.close()
        assert stream._closer, "close() returned before there was a stream to close"
    finally:
        await until(lambda: stream._closer)
        await stream._closer()


@pytest.fixture
async def world(network):
    bob = (await network.agent()).client
    ann = await network.person("Ann")
    club = await ann.found("Club", [bob.inbox_id])
    return SimpleNamespace(
        network=network, ann=ann, club=club, bob_id=bob.inbox_id, identifier=bob.account_identifier
    )


async def test_each_workaround_is_still_needed(world, monkeypatch):
    needless = []
    for name, (owner, attribute, replaced) in APPLIED.items():
        check = globals()[name]
        await check(world)
        with monkeypatch.context() as patch:
            patch.setattr(owner, attribute, replaced)
            if await asyncio.gather(check(world), return_exceptions=True) == [None]:
                needless.append(name)
    assert needless == []


def test_the_sdk_still_cannot_read_history():
    assert not [name for name in ("messages", "sync", "delete_message") if hasattr(Group, name)]


async def test_an_agent_left_alone_still_goes_deaf(network):
    agent = await network.agent()
    ann, heard = await network.person("Ann"), []
    agent.on("text", heard.append)
    await agent.start()
    await ann.say("Hello.")
    await until(lambda: heard)

    network.node.drop_streams()
    await until(lambda: agent._message_stream is None or agent._message_stream.done())
    assert agent._running
    await agent.stop()


def test_another_sdk_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(requirements, "version", lambda _: "0.2.0")
    with pytest.raises(SettingsError, match=r"needs xmtp 0\.1\.8, but 0\.2\.0 is installed"):
        requirements.check_sdk()

    def missing(package):
        raise PackageNotFoundError(package)

    monkeypatch.setattr(requirements, "version", missing)
    with pytest.raises(
        SettingsError, match=r"(?s)--python-version 3\.13 .* xmtp-bindings==0\.1\.8.*\[xmtp\]"
    ):
        requirements.check_sdk()


def test_deep_json_is_an_error_and_no_crash():
    with pytest.raises(RecursionError):
        json.loads("[" * 200_000)
