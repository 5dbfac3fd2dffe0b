"""Signing in from the local chat."""

import re

from tests.fakes.oauth import PUBLIC_URL, SECRET_KEY, FakeOAuth
from tests.harness.local_chat import LocalChat
from tests.harness.signing_in import FIND, LINK
from tests.harness.waiting import eventually


async def test_the_notes_button_gives_a_link_and_a_form_for_its_code(bare):
    async with FakeOAuth() as wiki:
        bare.env["SKILLRELAY_SECRET_KEY"] = SECRET_KEY
        bare.configure(public_url=PUBLIC_URL, mcp_servers={"wiki": wiki.config})
        bare.skill("find", {"name": "Find", "steps": [FIND]})
        chat = await LocalChat.of(bare)
        run = await chat.start("find")
        button = await chat.action(run, "Sign in")
        assert LINK not in str(await chat.act("approver-1", action=button))
        assert LINK not in str(await chat.state(run, "approver-1"))
        reply = (await chat.act(action=button))["reply"]
        link = re.search(rf"{LINK}[\w-]+", str(reply))[0]
        page = await wiki.sign_in(link, "ana", at=chat.replica.url)
        enter = reply["buttons"][0]["action"]
        assert (await chat.act(action=enter))["form"]
        assert "connected" in str(await chat.act(action=enter, values={"code": page.code}))
        await eventually(lambda: wiki.calls)
        assert wiki.calls == [("ana", "search_pages", {"query": "plans"})]
