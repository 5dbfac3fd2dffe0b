"""Setting up the local chat: its people, and the settings under which they can try any skill."""

import asyncio
import os
import secrets
import sys
import webbrowser
from dataclasses import dataclass, replace

from aiohttp import web

from bots.chat.handlers import Chat
from bots.links import Links
from bots.web.local_page import LOOPBACK, LocalPage
from bots.web.local_surface import PLACE, LocalSurface
from engine.approvals.rules import LOCAL
from engine.conversation import ASSISTANT, Assistant
from engine.people import Person
from engine.refusal import Refused
from engine.skills.loader import Loaded
from skillrelay.settings import Settings
from skillrelay.stand_ins import NAMES, staffed_skills, with_stand_ins
from skillrelay.wiring import App
from state.shared_values import SharedValues


def for_local_chat(settings: Settings, host: str, role: str) -> Settings:
    """Stand-ins join each group whose members only a platform knows."""
    # Anyone who reaches the local chat can act as anyone, so it stays away from real runs.
    if settings.env.redis_url:
        raise Refused(
            "There is nothing to serve: no platform or API token is set up, and the local chat is "
            "off while REDIS_URL is set. Run skillrelay init, or unset REDIS_URL."
        )
    if host not in LOOPBACK or role != "all":
        raise Refused(
            "No platform or API token is set up, and the local chat runs only on this machine. "
            "Leave out --host and --role, or run skillrelay init."
        )
    return with_stand_ins(settings, settings.people, PLACE)


async def announce(url: str) -> None:
    print(f"\nThe local chat is at {url}\nTo connect Slack, run: skillrelay init\n", flush=True)
    await open_browser(url)


async def open_browser(url: str) -> None:
    # With no screen, the call would start a text browser over the log.
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if has_screen and sys.stdout.isatty():
        await asyncio.to_thread(webbrowser.open, url)


@dataclass(frozen=True)
class LocalChat:
    app: App
    surface: LocalSurface
    token: str

    @classmethod
    async def open(cls, app: App) -> "LocalChat":
        people = {
            id: Person(surface=LOCAL, id=id, name=NAMES.get(id, id), email=entry.email)
            for id, entry in app.settings.people.items()
        }
        redis = app.store.redis
        # The same after a restart, so that an open page goes on working.
        token = await SharedValues(redis).settle("local:token", secrets.token_urlsafe(24))
        chat = cls(app, LocalSurface(redis, people), token)
        await chat.skills()  # Before a worker goes on with a turn.
        return chat

    async def skills(self) -> list[Loaded]:
        """As they are now. With no `assistant` key, it is implied while that skill can converse."""
        found, relay = await staffed_skills(self.app), self.app.relay
        talks = any(e.id == ASSISTANT and e.skill and e.skill.conversational for e in found)
        assistant = self.app.settings.assistant or (Assistant() if talks else None)
        if relay.rules.assistant != assistant:
            relay.rules = replace(relay.rules, assistant=assistant)
        return found

    def routes(self, chat: Chat, links: Links) -> list[web.RouteDef]:
        page = LocalPage(chat, self.app.relay, self.surface, links, self.token, self.skills)
        return page.routes()
