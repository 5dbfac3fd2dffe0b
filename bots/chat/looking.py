"""Commands that only show something."""

import re

from bots.chat.calling import Calling
from bots.chat.usage import usage_view
from bots.views import listings, overview
from bots.views.accounts import with_accounts
from bots.views.blocks import View
from bots.views.skills import matching, skill_list
from engine.machine import access
from engine.refusal import Refused
from state.lookups import MOST_LISTED
from state.runs import indexes

#: After "list", these mean something in the conversation.
_SAID_BEFORE = {"all", "both", "each", "everyone", "everything", "it", "mine", "more", "others"}
_SAID_BEFORE |= {"again", "some", "that", "them", "these", "this", "those"}
_OVERVIEW = re.compile(r"(all|waiting)(?:\s+(?:page\s+)?([0-9]{1,9}))?[.?!]?", re.IGNORECASE)


def overview_in(rest: str) -> tuple[str, int] | None:
    """Which of the admins' lists the words after "runs" ask for, and which page of it."""
    found = _OVERVIEW.fullmatch(rest.strip())
    return (found[1].lower(), int(found[2] or 1)) if found else None


class Looking(Calling):
    async def skills(self, rest: str, page: int = 0) -> View:
        return skill_list(await self.relay.skills(), self.prefix, rest, page)

    async def lists(self, rest: str) -> bool:
        """Whether it is a search. Among hundreds of skills, some would match any sentence."""
        is_one_word = len(rest.split()) == 1 and rest.lower().rstrip(".?!") not in _SAID_BEFORE
        return is_one_word and bool(matching(await self.relay.skills(), rest))

    async def help(self, rest: str) -> View:
        return listings.help_view(self.prefix)

    async def info(self, rest: str) -> View:
        if not rest:
            raise Refused(f"Name a skill: {self.prefix}info NAME")
        skill = await self.relay.skill(rest.strip("`*"))
        return listings.skill_info(skill, self.relay.rules.assistant)

    async def graph(self, rest: str) -> View | None:
        if not rest:
            raise Refused(f"Name a skill: {self.prefix}graph NAME")
        skill = await self.relay.skill(rest.strip("`*"))
        if self.send_picture is None:
            return listings.skill_graph(skill)
        self.send_picture(skill)
        return None

    async def tools(self, rest: str) -> View:
        toolbox = await self.toolbox()
        tools, held = self.usable(await toolbox.tools(), rest), await self.connected()
        lacking = [server for server in self.relay.accounts.servers if server not in held]
        listed = listings.tool_list(tools, self.relay.secrets.scrub(toolbox.troubles()))
        return with_accounts(listed, lacking, held)

    async def models(self, rest: str) -> View:
        return listings.model_list(self.relay.models.settings)

    async def runs(self, rest: str) -> View:
        if asked := overview_in(rest):
            return await self._overview(*asked)
        runs = await self.relay.live_first(indexes.in_conversation(self.request.place))
        return listings.run_list("Runs here", runs, "Nothing has run in this conversation.")

    async def _overview(self, which: str, number: int) -> View:
        relay, rules = self.relay, self.relay.rules
        person = await relay.identities.complete(self.request.person, rules.admins)
        if not access.is_admin(person, rules):
            raise Refused(
                "Only those under admins in the configuration can list everyone's runs. "
                f"{self.prefix}runs lists this conversation's, "
                f"and {self.prefix}inbox what waits for you."
            )
        read = relay.overview.waiting if which == "waiting" else relay.overview.everything
        return overview.run_page(which, await read(number, MOST_LISTED), person, rules, self.prefix)

    async def inbox(self, rest: str) -> View:
        runs = await self.relay.inbox(self.request.person)
        if self.relay.accounts.servers:
            # Their tokens' runs are among these.
            runs += await self.sign_ins.waiting(await self.account())
        newest = sorted({run.id: run for run in runs}.values(), key=lambda run: -run.started_at)
        return listings.inbox(newest)

    async def home(self) -> View:
        aliases = self.relay.rules.roster.aliases(self.request.person)
        runs = await self.relay.live_first(*map(indexes.of_person, aliases))
        mine = listings.run_list("Your runs", runs, "You have started none.")
        inbox, skills = await self.inbox(""), await self.skills("")
        return View("skillrelay", (*inbox.body, *mine.body, *skills.body), buttons=skills.buttons)

    async def whoami(self, rest: str) -> View:
        roster = self.relay.rules.roster
        person = await self.relay.identities.complete(self.request.person, roster.groups)
        servers = self.relay.accounts.servers
        return with_accounts(listings.whoami(person, roster), servers, await self.connected())

    async def usage(self, rest: str) -> View:
        return await usage_view(self.relay, self.request.person, self.request.place)

    async def where(self, rest: str) -> View:
        return listings.where(self.request.place)
