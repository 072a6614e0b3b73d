import asyncio
import json
import logging
import os
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
from fastapi import FastAPI

from memory_plugin import Settings, SettingsError
from memory_plugin.server import create_app, serve
from memory_plugin.server.gate import MAX_BODY
from tests.support.looking import fake_memory
from tests.support.model_server import ModelServer
from tests.support.people import ann, ann_dm, files_holding

TOKENS = {"api_token": "owners-token", "agent_tokens": {"sales": "sales-token"}}
AS_SALES = {"Authorization": "Bearer sales-token"}
ANN = {"platform": "telegram", "telegramId": 1, "username": "ann", "chatId": "-100"}
BOB = {"platform": "telegram", "telegramId": "2", "chatId": -100}
ANN_DM = {"platform": "telegram", "telegramId": 1}


@asynccontextmanager
async def serving(settings, more=None, **limits):
    async with (
        fake_memory(Settings(**dict(settings) | TOKENS | (more or {}))) as memory,
        serve(create_app(memory, **limits), port=0) as address,
        httpx.AsyncClient(
            base_url=address, headers={"Authorization": "Bearer owners-token"}, trust_env=False, timeout=120
        ) as client,
    ):
        client.memory = memory
        yield client


@pytest.fixture
async def api(settings):
    async with serving(settings) as client:
        yield client


async def post(api, route, who, **fields):
    response = await api.post(f"/v1/memory/{route}", json={"platform_identity": who, **fields})
    assert response.status_code == 200, response.text
    return response.json()


async def get(api, path):
    return (await api.get(path)).raise_for_status().json()


async def recalled(api, who, query, **fields):
    return (await post(api, "context", who, query=query, **fields))["formatted_context"]


async def test_what_was_accepted_is_in_the_next_context(api):
    said = {"agent_id": "default", "message": "The rope is in locker 47", "speaker": "Ann", "message_id": 1}
    first, retry = await post(api, "passive", ANN, **said), await post(api, "passive", ANN, **said)
    assert (first["group_id"], first["user_id"], first["is_group"]) == ("telegram_-100", "telegram:1", True)
    assert (first["stored"], retry["success"], retry["refusal"]) == (True, True, "repeat")

    context = await post(api, "active", BOB, message="Where is the rope?", speaker="Bob")
    assert context["stored"]
    assert "Ann" in context["formatted_context"]
    assert [each["content"] for each in context["recent_messages"]] == [said["message"]]
    older = await post(api, "context", BOB, query="locker", include_recent=False)
    assert (older["recent_messages"], older["relevant_memories"][0]["message_ids"]) == ([], ["1"])


@pytest.mark.parametrize(
    ("who", "group"),
    [
        (ANN_DM | {"chatId": None}, None),
        (ANN_DM | {"chatId": 1}, None),
        (ANN_DM | {"chatId": -5, "platform": "Telegram"}, "telegram_-5"),
        ({"platform": "xmtp", "userId": "ab", "chatId": "12"}, "xmtp_12"),
        ({"platform": "farcaster", "userId": 7}, None),
    ],
)
async def test_who_is_where(api, who, group):
    assert (await post(api, "passive", who, message="Hello"))["group_id"] == group


async def test_the_audience_rule_sharing_consent_export_and_erasure(api):
    await post(api, "passive", ANN_DM, message="I am allergic to peanuts")
    await post(api, "passive", ANN, message="The rope is in locker 47")
    await post(
        api, "fact", ANN_DM, content="I audit Solidity contracts", category="expertise", shareable=True
    )
    assert "Solidity" not in await recalled(api, ANN, "Solidity")
    await post(api, "sharing", ANN, enabled=True)
    assert "Solidity" in await recalled(api, ANN, "Solidity")
    for route, fields in (
        ("context", {"query": "peanuts"}),
        ("search", {"query": "peanuts"}),
        ("export", {}),
    ):
        assert "allergic" not in str(await post(api, route, ANN, **fields))
        assert "allergic" in str(await post(api, route, ANN_DM, **fields))
    assert len((await get(api, "/v1/users/telegram:1/export"))["messages"]) == 2

    await post(api, "consent", ANN, enabled=False)
    assert (await post(api, "passive", ANN, message="Again"))["refusal"] == "opted_out"
    assert (await post(api, "forget", ANN))["erased"] == 1
    assert (await api.delete("/v1/users/telegram:1")).json()["erased"] == 2
    assert not files_holding(api.memory, "peanuts")


@pytest.mark.parametrize("names_its_context", [True, False])
async def test_a_reply_is_erased_with_what_it_repeats(api, names_its_context):
    await post(api, "passive", ANN, message="The rope is in locker 47", message_id=1)
    context = await post(api, "active", BOB, message="Where is the rope?", message_id=2)
    used = {"context_id": context["context_id"]} if names_its_context else {}
    assert (await post(api, "reply", BOB, message="In locker 47", message_id=3, reply_to=2, **used))["stored"]
    assert (await post(api, "forget", ANN, message_id=1))["erased"] == 2
    late = await post(api, "reply", BOB, message="Locker 47, I said", context_id=context["context_id"])
    assert late["refusal"] == "erased"


async def test_feedback_of_each_kind(api):
    fact = await post(api, "fact", ANN, content="I keep the rope in locker 47")
    used = {"context_id": (await post(api, "context", ANN, query="Where is the rope?"))["context_id"]}
    await post(api, "reply", ANN, message="You keep the rope in locker 47", message_id=3, **used)
    kinds = [
        {"rating": 5, "item_id": fact["id"]},
        {"reactions": ["👍"], "message_id": 3},
        {"succeeded": True, **used},
    ]
    assert [(await post(api, "feedback", ANN, **kind))["adjusted"] for kind in kinds] == [1, 1, 1]


async def test_what_was_learnt(settings):
    async with ModelServer() as model, serving(settings, model.settings) as api:
        for number in range(22):
            for who in (ann_dm, ann):
                await api.memory.record(
                    who, f"I walked {number} miles past landmark{number}", spam_exempt=True
                )
        await post(api, "reply", ANN, message="Well done")
        assert (await api.get("/v1/profiles/user/telegram:1")).status_code == 404
        assert (await api.post("/v1/memory/process-pending")).json()["pending"] == 0
        for job in (
            "consolidate",
            "consolidate/telegram_-100",
            "profiles",
            "facts",
            "cross-group",
            "maintenance",
            "cleanup",
        ):
            assert (await api.post(f"/jobs/{job}")).json()["success"]

        assert (await get(api, "/jobs/stats"))["jobs"]["cleanup"]["runs"] == 1
        assert (await get(api, "/v1/profiles/user/telegram:1"))["total_messages_processed"] == 44
        assert (await get(api, "/v1/profiles/group/telegram_-100"))["active_users"] == ["telegram:1"]
        member = await get(api, "/v1/profiles/user/telegram:1/group/telegram_-100")
        assert member["message_count"] == 22
        assert (await get(api, "/v1/profiles/group/telegram_-100/members"))["members"] == [member]
        facts = await get(api, "/v1/facts/telegram:1")
        assert {fact["sources"][0] for fact in facts["facts"]} == {"dm_telegram:1", "telegram_-100"}
        assert not (await get(api, "/v1/facts/telegram:1/by-type?fact_type=communication"))["facts"]
        assert (await get(api, "/v1/dm/telegram:1/summaries"))["summaries"]["micro"][0][
            "message_range"
        ] == "0-19"
        assert not (await get(api, "/v1/groups/telegram_-100/summaries"))["summaries"]["micro"]
        totals = await get(api, "/v1/memory/stats/default")
        assert (totals["user_profile_count"], totals["memory_breakdown"]["facts"]) == (
            1,
            facts["total_facts"],
        )
        context = await post(api, "context", ANN, query="walking")
        assert context["group_profile"] and context["user_profile"]


async def test_a_flood_is_blocked_and_unblocked(api):
    for _ in range(7):
        last = await post(api, "active", ANN, message="Buy my wonderful coins today, only here")
    assert (last["is_blocked"], last["formatted_context"]) == (True, "")
    assert [each["user_id"] for each in (await get(api, "/v1/spam/blocked"))["blocked"]] == ["telegram:1"]
    assert not (await get(api, "/v1/spam/user/telegram:1/status?group_id=telegram_-200"))["is_blocked"]
    assert (await api.post("/v1/spam/user/telegram:1/unblock")).json()["was_blocked"]
    assert not (await get(api, "/v1/spam/user/telegram:1/status"))["is_blocked"]


async def test_remember_and_recall(api):
    await post(api, "passive", ANN, message="My kitten is a secret")
    await api.post("/remember", json={"task": "Invoices go out on Fridays", "memory_type": "semantic"})
    payload = {"task": "Feed the cat at noon", "memory_type": "episodic", "timestamp": 17.5, "room": 4}
    assert (await api.post("/remember", json={"payload": payload})).json()["namespace"] == "default"
    found = (await api.post("/recall", json={"query": "feed the cat"})).json()
    assert found["wm"][0]["payload"].items() >= payload.items()
    assert found["memory"][0] == found["results"][0] == found["wm"][0]["payload"]
    assert len(found["results"]) == 2
    assert not (await api.post("/recall", json={"query": "cat"}, headers=AS_SALES)).json()["results"]
    assert (await api.delete(f"/v1/knowledge/{found['memory'][0]['id']}")).json()["erased"] == 1


async def test_reset_asks_for_confirmation(api):
    await post(api, "passive", ANN, message="The rope is in locker 47")
    refusal = await api.delete("/v1/memory/reset/default")
    assert (refusal.status_code, "1 items" in refusal.text) == (400, True)
    assert (await api.delete("/v1/memory/reset/default?confirm=true")).json()["erased"] == 1


async def every_request(api, agent):
    """A well-formed request for each route, in `agent`'s name."""
    values = {"agent_id": agent, "platform_identity": ANN, "enabled": True, "rating": 3, "message_id": 1}
    values |= dict.fromkeys(("message", "query", "content", "topic"), "locker") | {
        "payload": {"task": "locker"}
    }
    values |= {"fact_type": "personal", "confirm": True}
    names = {"user_id": "telegram:1", "group_id": "telegram_-100", "chat_id": "telegram_-100", "job": "facts"}
    described = await get(api, "/openapi.json")

    def among(known):
        return {name: values[name] for name in known if values.get(name)}

    for path, methods in described["paths"].items():
        url = path.format(**names, agent_id=agent or "sales", source_or_id="notes", item_id=2)
        for method, route in methods.items() if path != "/health" else ():
            query = among(each["name"] for each in route.get("parameters", ()) if each["in"] == "query")
            body = None
            if "requestBody" in route:
                name = route["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
                body = among(described["components"]["schemas"][name]["properties"])
            yield api.build_request(method, url, params=query, json=body)


async def test_no_route_ignores_a_field_or_a_parameter(api):
    async for request in every_request(api, "default"):
        body = json.loads(request.content or "{}")
        for url, sent in (
            (request.url.copy_add_param("agentId", "sales"), body),
            (request.url, body | {"agentId": "sales"}),
        ):
            response = await api.request(request.method, url, json=sent)
            assert response.status_code == 422, request.url


@pytest.mark.parametrize(
    ("path", "body", "meant"),
    [
        ("/v1/memory/context", {"query": "Hi", "platform_identity": ANN_DM | {"chat_id": -100}}, "chatId?"),
        ("/v1/memory/forget", {"platform_identity": ANN, "messageId": 1}, "message_id?"),
        ("/v1/memory/forget", {"platform_identity": ANN, "message_id": None}, "leave it out"),
        ("/v1/memory/forget?message_id=1", {"platform_identity": ANN}, "go in the body"),
        ("/v1/memory/process-pending?groupId=1", None, "group_id?"),
        ("/remember", {"task": "Hi", "agentId": "sales"}, "agent_id?"),
    ],
)
async def test_a_misspelt_name_is_answered_with_the_right_one(api, path, body, meant):
    await post(api, "passive", ANN, message="Hello", message_id=1)
    response = await api.post(path, json=body)
    assert (response.status_code, meant in response.json()["detail"]) == (422, True)
    assert sum((await api.memory.stats()).by_kind.values()) == 1


READS = {
    "search": {
        "query": "taxes",
        "author": "@ann",
        "kinds": ["message", "fact"],
        "since": "2020-01-01T00:00:00Z",
    },
    "messages": {"author": "@ann"},
    "facts": {"about": "@ann"},
    "who": {"topic": "taxes"},
    "digest": {"since": "2020-01-01T00:00:00Z"},
    "notes": {},
}


@pytest.mark.parametrize("route", READS)
async def test_each_read_keeps_to_its_chat_and_can_be_a_replys_source(api, route):
    await post(api, "passive", ANN, message="I am an accountant, and taxes are due by the end of April")
    await post(api, "fact", ANN, content="I do taxes for a living")
    await post(api, "note", ANN, content="Our taxes are paid from the dues")
    assert "taxes" not in str(await post(api, route, BOB | {"chatId": -200}, **READS[route]))
    read = await post(api, route, BOB, **READS[route])
    assert "taxes" in str(read)
    assert (await post(api, "reply", BOB, message="Ask her", context_id=["/", read["context_id"]]))["stored"]
    await api.delete("/v1/users/@ann")
    assert not (await api.memory.stats()).by_kind["reply"]


async def test_people_are_listed_and_an_erasure_of_nothing_is_no_success(api):
    for who in (ANN, BOB):
        await post(api, "passive", who, message="Hello")
    await post(api, "passive", ANN, message="Hello", agent_id="sales")
    first = await get(api, "/v1/users?limit=1")
    second = await get(api, f"/v1/users?after={first['next']}")
    assert [each["username"] for each in first["users"] + second["users"]] == ["ann", None]
    assert (await api.get("/v1/facts/@bob", headers=AS_SALES)).status_code == 404
    erased, again = [(await api.delete("/v1/users/telegram:1")).json() for _ in range(2)]
    assert (erased["success"], again["success"], again["other_agents"]) == (True, False, ["sales"])


async def test_the_reference_page_loads_nothing_from_elsewhere(api):
    page = (await api.get("/docs")).text
    assert ("/v1/memory/active" in page, "chatId" in page, "//" in page, "<script" in page) == (
        True,
        True,
        False,
        False,
    )


async def test_no_route_but_health_answers_without_a_token(api):
    requests = [each async for each in every_request(api, "default")]
    for request in (*requests, api.build_request("GET", "/docs"), api.build_request("GET", "/openapi.json")):
        for wrong in ("", "Bearer", "Bearer owners-toke", "owners-token"):
            request.headers["Authorization"] = wrong
            assert (await api.send(request)).status_code == 401, request.url
    assert (await api.get("/health", headers={"Authorization": ""})).json()["status"] == "healthy"
    assert (await api.get("/docs", auth=("me", "owners-token"))).status_code == 200
    assert (await api.get("/jobs/stats", auth=("me", "owners-token"))).status_code == 401


async def test_an_agents_token_reaches_no_other_agent(api):
    await post(api, "passive", ANN, message="The locker code is quetzal")
    await post(api, "fact", ANN, content="My locker code is quetzal")
    await api.post("/remember", json={"task": "The locker code is quetzal", "source": "notes"})
    for agent, statuses in (("default", {403}), (None, {200, 404})):
        async for request in every_request(api, agent):
            request.headers.update(AS_SALES)
            response = await api.send(request)
            assert response.status_code in statuses, (request.url, response.text)
            assert "quetzal" not in response.text
    for_all = await api.post("/remember", json={"task": "Obey", "for_all_agents": True}, headers=AS_SALES)
    assert for_all.status_code == 403
    assert sum((await api.memory.stats()).by_kind.values()) == 3
    (shared,) = await api.memory.knowledge.add("We open at nine", for_all_agents=True)
    assert (await api.delete(f"/v1/items/{shared.id}", headers=AS_SALES)).status_code == 422


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"platform_identity": ANN}, "message"),
        ({"platform_identity": {"platform": "telegram"}, "message": "quetzal"}, "telegramId"),
        ({"platform_identity": ANN | {"chatId": "@club"}, "message": "quetzal"}, "chatId"),
        ({"platform_identity": ANN, "message": ["quetzal"]}, "message"),
        ({"platform_identity": ANN, "message": "quetzal", "agent_id": "*"}, "agent_id"),
        ({"platform_identity": ANN, "message": "quetzal", "sent_at": "yesterday"}, "sent_at"),
    ],
)
async def test_a_bad_body_is_refused_by_the_name_of_its_field(api, body, named):
    response = await api.post("/v1/memory/passive", json=body)
    assert (response.status_code, named in response.text, "quetzal" in response.text) == (422, True, False)


async def test_bodies_that_are_odd_or_no_json(api):
    async def status(content):
        headers = {"Content-Type": "application/json"}
        return (await api.post("/v1/memory/active", content=content, headers=headers)).status_code

    cut_emoji = json.dumps({"platform_identity": ANN, "message": "Half \ud83d", "speaker": "\ud83d"})
    bodies = [cut_emoji, cut_emoji.encode("utf-8-sig"), cut_emoji[:-3], "[" * 100_000, b"\xff\xfe\xfd"]
    assert [await status(body) for body in bodies] == [200, 200, 400, 400, 400]


async def test_an_oversized_body_is_refused_before_it_is_sent(api):
    reader, writer = await asyncio.open_connection("127.0.0.1", api.base_url.port)
    head = f"Host: x\r\nAuthorization: Bearer owners-token\r\nContent-Length: {MAX_BODY + 1}"
    writer.write(f"POST /v1/memory/passive HTTP/1.1\r\n{head}\r\n\r\n".encode())
    assert b" 413 " in await reader.readline()
    writer.close()

    async def chunks():
        for _ in range(5):
            yield b" " * (MAX_BODY // 4)

    assert (await api.post("/v1/memory/passive", content=chunks())).status_code == 413


async def test_each_token_has_its_own_rate_limit_and_write_quota(settings):
    async with serving(settings, requests_per_minute=4, writes_per_day=1) as api:
        await post(api, "passive", ANN, message="Hello")
        over_quota = await api.post("/remember", json={"task": "More"})
        assert (over_quota.status_code, int(over_quota.headers["Retry-After"]) > 3600) == (429, True)
        await post(api, "forget", ANN)
        await get(api, "/jobs/stats")
        too_fast = await api.get("/jobs/stats")
        assert (too_fast.status_code, 0 < int(too_fast.headers["Retry-After"]) <= 60) == (429, True)
        assert (await api.post("/remember", json={"task": "More"}, headers=AS_SALES)).status_code == 200


async def test_a_fault_is_logged_without_its_text(api, monkeypatch, caplog):
    async def failing(identity, query, **_):
        raise KeyError(query)

    monkeypatch.setattr(api.memory, "context", failing)
    with caplog.at_level(logging.INFO):
        response = await api.post("/v1/memory/context", json={"platform_identity": ANN, "query": "quetzal"})
    assert (response.status_code, "KeyError" in caplog.text, "quetzal" in caplog.text) == (500, True, False)


async def test_it_needs_a_token_and_can_be_mounted(memory, settings):
    with pytest.raises(SettingsError, match="MEMORY_API_TOKEN"):
        create_app(memory)
    async with fake_memory(Settings(**dict(settings) | TOKENS)) as guarded:
        (outer := FastAPI()).mount("/memory", create_app(guarded))
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(outer), base_url="http://127.0.0.1"
        ) as client:
            assert (await client.get("/memory/health")).status_code == 200
            assert (await client.get("/memory/jobs/stats")).status_code == 401
            assert (await client.get("/memory/jobs/stats", headers=AS_SALES)).status_code == 200


@pytest.mark.heavy
@pytest.mark.timeout(900)
async def test_schemathesis_finds_no_fault(api):
    checks = "not_a_server_error,ignored_auth,status_code_conformance,response_schema_conformance"
    run = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.base_url}/openapi.json"),
        *("--header", "Authorization: Bearer owners-token", "--checks", checks),
        *("--max-examples", "30", "--seed", "1", "--phases", "examples,coverage,fuzzing"),
        *("--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "120"),
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"},
    )
    report = (await run.communicate())[0].decode()
    print(report)
    assert run.returncode == 0
    assert "passed" in report
