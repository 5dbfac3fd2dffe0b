"""Setting up the local chat: its people, and the settings under which they can try any skill."""

import asyncio
import os
import secrets
import sys
import webbrowser
from dataclasses import dataclass

from aiohttp import web

from bots.chat.handlers import Chat
from bots.links import Links
from bots.web.local_page import LOOPBACK, LocalPage
from bots.web.local_surface import PLACE, LocalSurface
from engine.approvals.roster import Accounts
from engine.approvals.rules import LOCAL
from engine.people import Person
from engine.refusal import Refused
from engine.skills.loader import Loaded
from skillrelay.settings import Settings
from skillrelay.wiring import App
from state.shared_values import SharedValues

_STAND_INS = {f"approver-{number}": f"Approver {number}" for number in (1, 2, 3)}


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
    roster = settings.roster
    people = {}
    for number, name in enumerate(dict.fromkeys(["you", *settings.people, *_STAND_INS])):
        # An address is how the page's person is linked to the ids that rules and skills name.
        address = Accounts(email=f"{number}@local.invalid")
        entry = settings.people.get(name, address)
        people[name] = entry.model_copy(update={"email": entry.email or address.email})
    groups = {}
    for name in settings.groups:
        members = roster.expand([name])
        known = sorted(members & people.keys())
        groups[name] = (*known, *(_STAND_INS if len(known) < len(members) else ()))
    return settings.model_copy(update={"people": people, "groups": groups, "only_place": PLACE})


async def announce(url: str) -> None:
    print(f"\nThe local chat is at {url}\nTo connect Slack, run: skillrelay init\n", flush=True)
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
        names = {"you": "You", **_STAND_INS}
        people = {
            id: Person(surface=LOCAL, id=id, name=names.get(id, id), email=entry.email)
            for id, entry in app.settings.people.items()
        }
        redis = app.store.redis
        # The same after a restart, so that an open page goes on working.
        token = await SharedValues(redis).settle("local:token", secrets.token_urlsafe(24))
        return cls(app, LocalSurface(redis, people), token)

    def routes(self, chat: Chat, links: Links) -> list[web.RouteDef]:
        return LocalPage(chat, self.surface, links, self.token, self._skills).routes()

    async def _skills(self) -> list[Loaded]:
        """As they are now. A group that one names and nobody configured gets stand-ins."""
        found, settings = await self.app.relay.skills(), self.app.settings
        # A pin can reach an installed version that is not on offer.
        reachable = (*found, *self.app.catalog.installed.values())
        steps = [step for loaded in reachable if loaded.skill for step in loaded.skill.steps]
        for name in {n for step in steps for _, stage in step.stages for n in stage.everyone}:
            if "{" not in name and not self.app.relay.rules.roster.is_known(name):
                settings.groups[name] = tuple(_STAND_INS)
        return found
