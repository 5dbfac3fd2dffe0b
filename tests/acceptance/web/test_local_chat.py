"""The local chat, in a real Chromium."""

import re

import aiohttp
import pytest
from playwright.async_api import expect

from engine.refusal import Refused
from tests.harness.deployment import Deployment
from tests.harness.waiting import eventually

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
async def bare(tmp_path):
    """No variables at all."""
    async with Deployment(tmp_path, {}) as deployment:
        yield deployment


async def address(replica, folder):
    from state.connection import connect
    from state.shared_values import SharedValues

    async with connect(None, folder / "data") as connection:
        return f"{replica.url}/?token={await SharedValues(connection.redis).get('local:token')}"


async def press(page, label):
    await page.get_by_role("button", name=label, exact=True).click()


async def fill(page, **values):
    await press(page, "Fill in")
    for name, value in values.items():
        await page.locator(f"[name={name}]").fill(value)
    await press(page, "Submit")


async def test_a_fresh_serve_takes_decision_log_from_form_to_file_across_a_restart(bare, page):
    first = await bare.spawn()
    url = (await eventually(lambda: re.search(r"http://\S+token=\S+", first.log)))[0]
    await page.goto(url)
    await press(page, "Run Decision log")
    await fill(page, title="", decision=MARKUP)
    await expect(page.locator("dialog .error")).to_contain_text("title")
    await expect(page.locator("[name=decision]")).to_have_value(MARKUP)
    await page.locator("[name=title]").fill("Use Redis")
    await press(page, "Submit")
    await expect(page.locator("#thread pre").last).to_contain_text(MARKUP)
    assert not list(bare.folder.glob("workspace/**/*.md"))

    await first.stop()
    await page.goto(await address(await bare.serve(), bare.folder))
    await press(page, "Approve")

    await expect(page.locator(".run-card")).to_contain_text("Completed")
    (file,) = bare.folder.glob("workspace/**/*.md")
    assert MARKUP in file.read_text()
    await expect(page.frame_locator("iframe").locator("body")).to_contain_text("ompleted")
    assert (await page.title(), await page.locator("#thread img").count()) == ("skillrelay", 0)


async def test_switching_people_reaches_a_quorum_and_an_edit_shows_its_errors(bare, page):
    approval = {"approvers": ["leads"], "quorum": 2, "allow_self": False}
    step = {"id": "ask", "type": "confirmation", "message": MARKUP, "approval": approval}
    bare.skill("ship", {"name": "Ship", "steps": [step]})
    replica = await bare.serve()
    await page.goto(await address(replica, bare.folder))
    await press(page, "Run Ship")
    await press(page, "Continue")
    await expect(page.locator("#private")).to_contain_text("your own request")
    for person, seen in ("approver-1", "✓ Continue: Approver 1"), ("approver-2", "Completed"):
        await page.get_by_label("Acting as").select_option(person)
        await press(page, "Continue")
        await expect(page.locator("#thread")).to_contain_text(seen)
    await expect(page.locator("#thread")).to_contain_text(MARKUP)

    bare.skill("ship", {"name": "Ship", "steps": [step | {"mesage": "Hi"}]})
    await expect(page.locator("#skills .error")).to_contain_text('Did you mean "message"?')

    await replica.stop()
    await page.get_by_label("Command").fill("ship it")
    await press(page, "Send")
    await expect(page.locator("#private")).to_contain_text("not confirmed")
    await expect(page.get_by_label("Command")).to_have_value("ship it")


async def test_a_refused_form_keeps_its_text_and_people_keep_their_ids(bare, page):
    bare.configure(people={"lead": {"slack": "U0LEAD"}})
    option = {"label": "Send back", "action": "continue", "fields": [{"name": "why"}]}
    step = {"id": "ask", "type": "confirmation", "message": "Ship?", "options": [option]}
    step |= {"approval": {"approvers": ["slack:U0LEAD"]}, "output": "said"}
    summary = "Because: {{ said.fields.why }}"
    bare.skill("ship", {"name": "Ship", "steps": [step], "output": {"summary": summary}})
    await page.goto(await address(await bare.serve(), bare.folder))
    await press(page, "Run Ship")
    people = page.get_by_label("Acting as")
    await people.select_option("lead")
    await press(page, "Send back")
    await page.locator("[name=why]").fill("It is Friday")
    await people.select_option("approver-1", force=True)
    await press(page, "Submit")
    await expect(page.locator("dialog [role=alert]")).to_contain_text("Only")
    await expect(page.locator("[name=why]")).to_have_value("It is Friday")

    await press(page, "Not now")
    await people.select_option("lead")
    await press(page, "Send back")
    await press(page, "Submit")
    await expect(page.locator("#thread")).to_contain_text("Because: It is Friday")


async def test_it_needs_its_token_and_refuses_other_origins_and_hosts(bare):
    replica = await bare.serve()
    url = await address(replica, bare.folder)
    bearer = {"Authorization": f"Bearer {url.partition('=')[2]}"}
    async with aiohttp.ClientSession() as session:

        async def status(url, **headers):
            async with session.get(url, headers=headers) as response:
                return response.status

        skills = f"{replica.url}/chat/skills"
        assert [await status(url), await status(skills, **bearer)] == [200, 200]
        assert {
            await status(replica.url),
            await status(url + "x"),
            await status(skills),
            await status(skills, **bearer, Origin="http://other.example"),
            await status(url, Host="other.example"),
        } == {403}
        assert await status(f"{replica.url}/chat/graph/started-elsewhere", **bearer) == 404


async def test_it_is_off_with_a_platform_or_a_redis_url(deployment, redis_url, tmp_path_factory):
    async with Deployment(tmp_path_factory.mktemp("bare"), {"REDIS_URL": redis_url}) as bare:
        with pytest.raises(Refused, match="REDIS_URL"):
            await bare.serve()
    assert await (await deployment.serve()).get("/chat/skills") == 404
