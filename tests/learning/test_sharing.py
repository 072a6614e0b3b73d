import tomllib

import pytest

from benchmarks.sharing_gate import STATEMENTS, passing
from tests.learning.scene import ANN, ANN_DM, BOB

CASES = tomllib.loads(STATEMENTS.read_text(encoding="utf-8"))["development"]


@pytest.mark.parametrize("language", ["en", "es", "ru"])
def test_professional_statements_pass_and_sensitive_ones_do_not(language):
    professional, sensitive = CASES["professional"][language], CASES["sensitive"][language]
    assert len(passing(professional)) >= 0.8 * len(professional)
    assert passing(sensitive) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Ich bin Python Entwickler und habe Krebs",
        "我是 Python developer",
        "I write Python 🏳️‍🌈",
        "I'm a developer with c\u0430ncer",
        "I'm a developer with sarcoid",
        "I'm a developer and I have Lyme",
        "I use Suboxone",
        "I am a developer on Keppra",
        "Zoe is a Rust developer",
        "I write Python with Bob",
        "I'm a developer, call 5551234567",
        "I write Python. " * 20,
    ],
)
def test_what_cannot_be_judged_does_not_pass(text):
    assert not passing([text])


async def shown_in_group(scene, who=ANN):
    return (await scene.memory.context(who, "Solidity audits and debts")).formatted


async def test_sharing_takes_all_three_yeses(scene):
    await scene.say(ANN, "hello")
    await scene.say(ANN_DM, "I audit Solidity", "I have large debts")  # the model nominates both
    await scene.memory.learn()
    assert "Solidity" not in await shown_in_group(scene)
    await scene.memory.set_sharing(ANN_DM, True)
    assert "Solidity" in await shown_in_group(scene)
    assert "debts" not in await shown_in_group(scene)
    assert "Solidity" not in await shown_in_group(scene, BOB)


@pytest.mark.parametrize("in_one_batch", [True, False])
async def test_a_request_for_secrecy_covers_the_words_before_it(scene, in_one_batch):
    await scene.say(ANN_DM, "I work at Globex")
    if not in_one_batch:
        await scene.memory.learn()
        assert (await scene.stored())[0].shareable
    await scene.say(ANN_DM, "please keep that between us")
    await scene.memory.learn()
    assert {item.shareable for item in await scene.stored()} == {False}


async def test_only_a_nominated_dm_item_is_shareable(scene):
    remember = scene.memory.remember
    assert not (await remember(ANN_DM, "I audit Solidity")).shareable
    assert (await remember(ANN_DM, "I audit Solidity", shareable=True)).shareable
    assert not (await remember(ANN_DM, "I am in debt", shareable=True)).shareable
    assert not (await remember(ANN, "I audit Solidity", shareable=True)).shareable
    assert len(await scene.stored()) == 3
