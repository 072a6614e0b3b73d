import html
import logging
import re
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import httpx
import pytest

from memory_plugin import PlatformIdentity, inspector
from tests.support.people import ann, files_holding

MARKUP = "\"'><script>alert(1)</script>{{7*7}}"


@asynccontextmanager
async def signed_in(link):
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as client:
        client.base_url = (await client.get(link)).raise_for_status().url
        client.headers["Origin"] = link.partition("/?")[0]
        yield client


@pytest.fixture
async def owner(sign_in_link):
    async with signed_in(sign_in_link) as client:
        yield client


async def crawl(client):
    """Every page that links lead to, by its address."""
    pages, waiting = {}, {str(client.base_url)}
    while waiting:
        url = waiting.pop()
        pages[url] = (await client.get(url)).raise_for_status()
        if "html" in pages[url].headers["content-type"]:
            links = re.findall(r'href="(?!#|data:)([^"]*)"', pages[url].text)
            waiting |= {urljoin(url, html.unescape(each)) for each in links} - pages.keys()
    return pages


async def test_every_link_works_keeps_text_as_text_and_needs_the_sign_in(memory, caplog):
    mallory = PlatformIdentity.in_group(
        "xmtp", "a/b?&<i>", "c#<i>", MARKUP, username=MARKUP, chat_title=MARKUP
    )
    for each in (memory, memory.agent("telegram:22")):
        await each.record(mallory, MARKUP, message_id="1")
    await memory.remember(mallory, f"I like {MARKUP}")
    await memory.record_reply(mallory, MARKUP, answers="1", context=await memory.context(mallory, MARKUP))
    await memory.knowledge.add(MARKUP, source=MARKUP, for_all_agents=True)
    with caplog.at_level(logging.INFO):
        async with inspector.serve(memory) as link, signed_in(link) as client:
            pages, origin = await crawl(client), client.headers["Origin"]
            assert {url.partition("?")[0].rpartition("/")[2] for url in pages} >= {
                *("", "chats", "chat", "people", "person", "item", "try", "knowledge"),
                *("erase-item", "erase-person", "erase-knowledge", "export-chat", "export-person"),
            }
            for url, page in pages.items():
                assert url.startswith(f"{origin}/")
                assert page.headers["cache-control"] == "no-store"
                assert "default-src 'none'" in page.headers["content-security-policy"]
                assert "json" in page.headers["content-type"] or not re.search("<script|<i>", page.text)
            for url in pages:
                for method in ("GET", "POST"):
                    for headers, status in (
                        ({"Cookie": "memory_inspector=guess"}, 401),
                        ({"Host": "localhost"}, 403),
                        ({"Origin": "http://127.0.0.1:1"}, 403),
                        ({"Sec-Fetch-Site": "same-site"}, 403),
                    ):
                        assert (await client.request(method, url, headers=headers)).status_code == status
            del client.headers["Origin"]
            assert (await client.post("knowledge", data={"text": "Hi"})).status_code == 403
            assert (await client.get(link[:-1])).status_code == 401
    assert (await memory.stats()).messages == 2
    assert not [each for each in caplog.records if each.name != "httpx" and "alert" in each.getMessage()]


async def test_empty_pages_say_what_to_do(memory):
    async with inspector.serve(memory) as link, signed_in(link) as client:
        pages = [page.text for url, page in (await crawl(client)).items() if not url.endswith(".css")]
    assert [('class="empty"' in page) for page in pages] == [True] * 5


async def test_a_question_from_two_places_shows_the_audience_rule(owner):
    asked = {"q": "birthday present telescope", "person": "@ann", "chat": "-1001"}
    in_group, in_dm = (await owner.get("try", params=asked)).text.split('class="speaker"')[1:]
    assert ("telescope" in in_group, "telescope" in in_dm, "<rect" in in_dm) == (False, True, True)
    assert (
        "no message from that username" in (await owner.get("try", params=asked | {"person2": "@eve"})).text
    )


@pytest.mark.parametrize(
    ("page", "status"),
    [
        ("item?id=99999", 404),
        ("item?id=x", 422),
        ("chat?id=%00", 404),
        ("person?id=telegram:9", 404),
        ("chats?after=nan_x", 422),
        ("nothing", 404),
    ],
)
async def test_a_wrong_address_gets_a_page_that_says_why(memory, page, status):
    await memory.record(ann, "Hello")
    async with inspector.serve(memory) as link, signed_in(link) as client:
        response = await client.get(page)
    assert (response.status_code, 'role="alert"' in response.text) == (status, True)


async def test_erasing_a_person_says_how_much_and_asks(demo, owner):
    count = await demo.erase.count_person_everywhere("telegram:103")
    assert f"{count} items will go" in (await owner.get("erase-person?id=telegram:103")).text
    assert await demo.erase.count_person_everywhere("telegram:103") == count > 0
    assert "Erased" in (await owner.post("erase-person?id=telegram:103")).text
    assert files_holding(demo, "peanuts") == []
    assert "Nothing was found" in (await owner.post("erase-person?id=telegram:103")).text


async def test_a_long_text_in_any_script_becomes_knowledge(memory):
    async with inspector.serve(memory) as link, signed_in(link) as client:
        text = "".join(
            f"Правило {number}: не шуметь после десяти вечера. " * 15 + "\r\n\r\n" for number in range(400)
        )
        assert "400 chunks" in (await client.post("knowledge", data={"text": text, "source": "Правила"})).text
