"""A team whose wiki is used with each person's own account."""

import pytest

from tests.fakes.oauth import PUBLIC_URL, SECRET_KEY, FakeOAuth

FIND = {"id": "find", "type": "tool", "tool": "wiki_search_pages", "params": {"query": "plans"}}
WRITE = {"id": "write", "type": "tool", "tool": "wiki_create_page", "params": {"title": "Plan"}}
LINK = f"{PUBLIC_URL}/oauth/sign-in/"


@pytest.fixture
async def wiki(deployment):
    """The skill `find` reads it, and `write` writes to it."""
    async with FakeOAuth() as wiki:
        deployment.env["SKILLRELAY_SECRET_KEY"] = SECRET_KEY
        deployment.configure(public_url=PUBLIC_URL, mcp_servers={"wiki": wiki.config})
        deployment.skill("find", {"name": "Find", "steps": [FIND]})
        deployment.skill("write", {"name": "Write", "steps": [WRITE]})
        if deployment.slack:
            deployment.slack.rate_limits = False
        yield wiki


def link_of(message):
    addresses = (link if isinstance(link, str) else link[0] for link in message.links)
    return next((address for address in addresses if address.startswith(LINK)), None)


class Signer:
    """One person on one platform, who uses each link that they get once."""

    def __init__(self, chat, wiki, user):
        self.chat, self.person, self._wiki, self._user = chat, chat.person, wiki, user
        self._seen = set()

    async def invitation(self):
        def unseen():
            return [m for m in self.person.private if link_of(m) and link_of(m) not in self._seen]

        message = (await self.chat.until(unseen))[0]
        self._seen.add(link_of(message))
        return message

    async def code_from(self, invitation, replica, back_at=None):
        link, back_at = link_of(invitation), (back_at or replica).url
        page = await self._wiki.sign_in(link, self._user, at=replica.url, back_at=back_at)
        assert page.code, page.text
        return page.code

    async def enter(self, invitation, code):
        """Returns the form's error, if it has one."""
        ack = await self.person.press(invitation, "Enter code", via=self.chat.via)
        if not hasattr(invitation, "ts"):
            ack = await self.person.press(ack.shown, "Connect", {"code": code}, via=self.chat.via)
            return ack.shown.words if ack.shown.inputs else None
        modal = await self.chat.until(lambda: self.person.modal)
        await self.person.submit({"code": code}, via=self.chat.via)
        modal.open = False
        return modal.errors.get("code")

    async def sign_in(self, replica):
        invitation = await self.invitation()
        assert await self.enter(invitation, await self.code_from(invitation, replica)) is None
        return invitation
