"""A sign-in's link, pages and code, against a real authorization server."""

import asyncio
from collections import Counter

import pytest

from engine.refusal import Refused, TooMany
from state.accounts import Connected
from tests.fakes.oauth_browser import Browser
from tests.harness import oauth_replica

replica, wiki = oauth_replica.replica, oauth_replica.wiki


async def test_a_link_is_good_once_and_a_forwarded_one_connects_nobody(wiki, replica, redis):
    bot = await replica()
    await bot.connect(wiki, "ana")
    link, scanner, bo = await bot.accounts.link("ana", "wiki"), Browser(), Browser()
    assert (await scanner.open(link, bot.url)).status == 200
    assert "needs a cookie" in (await Browser().open(link, bot.url, "POST")).text

    first = await bo.open(link, bot.url)
    assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(first.headers["Set-Cookie"].split("; "))
    clicks = await asyncio.gather(*(bo.open(link, bot.url, "POST") for _ in range(2)))
    [onward] = {click.headers["Location"] for click in clicks}
    assert "has been used" in (await scanner.open(link, bot.url, "POST")).text
    callback = await bo.log_in(onward, "bo")
    assert "another browser" in (await scanner.open(callback, bot.url)).text
    code = (await bo.open(callback, bot.url)).code
    assert (await bo.open(callback, bot.url)).code == code
    assert "has been used" in (await bo.open(link, bot.url)).text
    await bot.accounts.link("ana", "wiki")
    lives = sorted([await redis.ttl(key) for key in await redis.keys()])
    assert lives[0] == -1 and lives[1] > 0, "only Ana's connected account stays for good"

    assert (await bot.call("ana", "wiki_search_pages", query="x")).text.startswith("ana found")
    for account in ("bo", "ana"):  # His try has burnt it.
        with pytest.raises(Refused, match="not the code of a sign-in from your own link"):
            await bot.accounts.confirm(account, code)
    assert await bot.accounts.connected("bo") == []
    assert (await bot.call("ana", "wiki_search_pages", query="x")).text.startswith("ana found")

    declined = await wiki.sign_in(await bot.accounts.link("bo", "wiki"), None, at=bot.url)
    assert "Access was not granted" in declined.text
    assert "&lt;b&gt;No&lt;/b&gt;" in declined.text


async def test_links_and_codes_expire_and_guesses_are_limited(wiki, replica, redis):
    bot = await replica()
    link, page = await bot.accounts.link("ana", "wiki"), await bot.last_page(wiki, "ana")

    async def ten_minutes_pass():
        for key in await redis.keys():
            if 0 < await redis.ttl(key) <= 600:
                await redis.delete(key)

    await ten_minutes_pass()
    assert "over ten minutes old" in (await Browser().open(link, bot.url)).text
    with pytest.raises(Refused, match="over ten minutes"):
        await bot.accounts.confirm("ana", page.code)
    await ten_minutes_pass()

    page = await bot.last_page(wiki, "ana")
    assert not any(map(bot.accounts.is_code, ["tomorrow", "12345678", "", page.code + "B"]))
    guesses = (bot.accounts.confirm("ana", "BBBB-BBBB") for _ in range(8))
    refusals = await asyncio.gather(*guesses, return_exceptions=True)
    assert Counter(map(type, refusals)) == {Refused: 5, TooMany: 3}
    with pytest.raises(TooMany):
        await bot.accounts.confirm("ana", page.code)
    await ten_minutes_pass()
    page = await bot.last_page(wiki, "ana")
    assert await bot.accounts.confirm("ana", page.code) == Connected("ana", "wiki")
    with pytest.raises(Refused):
        await bot.accounts.confirm("ana", page.code)


async def test_a_browser_signs_in(wiki, replica, page, unused_tcp_port):
    bot = await replica(public_url=f"http://localhost:{unused_tcp_port}", port=unused_tcp_port)
    await page.goto(await bot.accounts.link("ana", "wiki"))
    await page.get_by_role("button", name="Continue to wiki").click()
    await page.get_by_role("textbox").fill("ana")
    await page.get_by_role("button", name="Allow").click()
    await bot.accounts.confirm("ana", await page.locator("#code").inner_text())
    assert await bot.accounts.connected("ana") == ["wiki"]
