"""The main jobs in Chromium, which must be on the PATH."""

import json
import shutil

import pytest

from memory_plugin import PlatformIdentity
from tests.support.people import files_holding

pytestmark = pytest.mark.heavy

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
async def page(sign_in_link):
    from playwright.async_api import async_playwright

    chromium = shutil.which("chromium") or pytest.fail("Install Chromium.")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
    ):
        page, errors, requests = await browser.new_page(), [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        await page.goto(sign_in_link)
        assert "token" not in page.url
        yield page
        assert errors == []
        assert all(url.startswith(sign_in_link.partition("?")[0]) for url in requests)


async def follow(page, *names):
    for name in names:
        async with page.expect_navigation():
            await (
                page.get_by_role("link", name=name, exact=True)
                .or_(page.get_by_role("button", name=name, exact=True))
                .first.click()
            )
    return await page.inner_text("main")


async def test_from_an_answer_to_what_it_was_shown_and_to_the_same_question_elsewhere(page):
    assert "Between us" in await follow(page, "Why this answer?")
    await follow(page, "Ask it again now")
    await page.get_by_label("Beside it, as").fill("@bob")
    await page.get_by_label("Beside it, in").fill("-1001")
    await follow(page, "Recall")
    in_dm, in_group = await page.locator("section").all_text_contents()
    assert ("telescope" in in_dm, "telescope" in in_group) == (True, False)


async def test_correct_erase_and_export(demo, page):
    assert "No longer true" in await follow(page, "People", "Bob")
    await page.locator("li", has_text="Bob lives in Braga").locator("a.open").click()
    await page.get_by_label("The right text").fill("Bob lives in Guimarães")
    assert "Guimarães" in await follow(page, "Correct it")
    assert files_holding(demo, "Bob lives in Braga") == []

    await follow(page, "Bob")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Export").click()
    assert json.loads((await (await download.value).path()).read_bytes())["person"] == "telegram:102"

    await follow(page, "Chats", "Hiking Club")
    await page.get_by_label("Words in a message").fill("peanut")
    await follow(page, "Search")
    await page.locator("li", has_text="no peanuts").locator("a.open").click()
    assert "will go for good" in await follow(page, "Erase…")
    assert "no peanuts" in await follow(page, "Cancel")
    assert "Erased" in await follow(page, "Erase…", "Erase")
    assert files_holding(demo, "peanuts") == []


async def test_unblock_and_knowledge_from_the_keyboard(demo, page):
    eve = PlatformIdentity.in_group("telegram", "5", "-1001", "Eve")
    for _ in range(7):
        await demo.record(eve, "Buy my wonderful coins today, only here")
    assert "blocked until" in await follow(page, "People", "Eve")
    await follow(page, "Unblock")
    assert not (await demo.spam.status(eve.person)).is_blocked

    await follow(page, "Knowledge")
    for key in ("Tab", "Enter", "Tab", "Tab"):  # skip to the content, and pass the one link
        await page.keyboard.press(key)
    await page.keyboard.type("Dogs are welcome.")
    await page.keyboard.press("Tab")
    async with page.expect_navigation():
        await page.keyboard.press("Enter")
    assert "Dogs are welcome." in await page.inner_text("section")
    assert "Dogs" not in await follow(page, "Remove…", "Erase")


async def test_pages_fit_a_phone_in_the_dark_and_arabic_runs_from_the_right(demo, page):
    await demo.record(PlatformIdentity.in_group("telegram", "5", "-1001", "W" * 200), "x" * 500)
    light = await page.evaluate("getComputedStyle(document.body).backgroundColor")
    await page.set_viewport_size({"width": 360, "height": 740})
    await page.emulate_media(color_scheme="dark")
    assert await page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    for name in (
        "Overview",
        "Why this answer?",
        "Ask it again now",
        "Knowledge",
        "People",
        "Dalia",
        "Chats",
        "Hiking Club",
    ):
        await follow(page, name)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, name
    arabic = page.locator(".text", has_text="مرحبا").first
    assert await arabic.evaluate("element => getComputedStyle(element).direction") == "rtl"
