"""The crash test's whole conversations, whose write is approved on the other platform.

Slack must show each reply once. Teams cannot look up a post whose confirmation was lost, so there a
fault may show one twice; it is the same answer, and the first copies are in order.
"""

import asyncio

from tests.fakes.model import text_of
from tests.fakes.slack import events
from tests.harness.chaos.people import OTHER, Story
from tests.harness.chaos.programs import ROOMS
from tests.harness.talks import story
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import replies
from tests.harness.talks.teams import TeamsTalk

SKILLS = {"recap": story.RECAP}
POLICIES = [{"skills": ["assistant"], "approval": story.TWO_OTHERS | {"to": to}} for to in ROOMS]


async def respond(body):
    """The story's model, which searches again if the tracker was away."""
    *earlier, last = body["messages"]
    if last["role"] == "tool" and "search" in str(earlier[-1]) and "Error" in text_of(last):
        await asyncio.sleep(0.5)
        return await respond({"messages": earlier[:-1]})
    return story.respond(body)


class _SlackTalk(SlackTalk):
    async def _send(self, message):
        self.ts = self.ts or message.ts
        await asyncio.gather(*map(self.insist, events.of_message(self.slack, message)))


class _TeamsTalk(TeamsTalk):
    async def _deliver(self, activity):
        await self.insist(activity)


class Conversation(Story):
    """Six turns, and the skill that one of them starts. Only that and Bo's write show an id."""

    KIND, RUNS, SHOWN = "in a conversation", 7, 2

    async def _play(self):
        ana, bo, channel = self.team.ana, self.team.bo, self.platform.open(self.case)
        if self._is_in_slack:
            talk = _SlackTalk(self.platform, ana.slack.person, bo.slack.person, channel)
        else:
            talk = _TeamsTalk(self.platform, ana.teams.person, bo.teams.person, channel)
        talk.until, talk.insist, self._talk = self.until, self.insist, talk
        await story.play(
            talk, self.case, lambda: self._follow(lambda: "file" in replies(talk), "filed")
        )

    @property
    def _is_in_slack(self):
        return self.platform.NAME == "Slack"

    async def _card(self, question):
        def elsewhere():
            return [card for card in question.posted if hasattr(card, "ts") != self._is_in_slack]

        return (await self.until(elsewhere, "no card on the other platform"))[0]

    async def _decide(self, question):
        await self._vote(question, "Ana", "Approve")
        await self._last_vote(question, "Cy", self.plan)

    @property
    def _judge(self):
        return self.team.ana

    def judge_screen(self):
        super().judge_screen()
        if self.harms:
            return
        shown = replies(self._talk)
        if not self._is_in_slack:
            self.world.seen["replies shown twice in Teams"] += len(shown) - len(set(shown))
            shown = list(dict.fromkeys(shown))
        elif sum(map(story.is_summary, self._talk.posts)) != 1:
            self.harms[OTHER] = "the summary is not there once"
        if shown != story.expected(self.case):
            self.harms[OTHER] = "the replies are not each there once, in order"
