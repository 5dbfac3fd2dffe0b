"""Sets a deployment up from a recipe's page, as it stands but for its hosts and channels."""

import re
from pathlib import Path

import pytest
import yaml

from tests.fakes.rest import TOKEN, FakeRest
from tests.harness.chats.slack import SlackChat
from tests.harness.programs import token

PAGES = Path(__file__).parents[2] / "docs" / "recipes"


class Recipes:
    def __init__(self, deployment, rest):
        self.deployment, self.rest, self.slack = deployment, rest, deployment.slack
        self.ops, self.leads = self.slack.add_channel(), self.slack.add_channel()
        for name in ("manager", "security", "sre1", "sre2"):
            person = self.slack.person(f"U0{name.upper()}", email=f"{name}@example.com")
            setattr(self, name, SlackChat(person))
        deployment.env |= dict.fromkeys(
            ("IAM_KEY", "DEPLOY_KEY", "TRACKER_KEY", "PAY_KEY", "HR_KEY"), TOKEN
        )
        deployment.env["CI_TOKEN"] = token("ci")["ci"]["token"]

    def follow_page(self, name, **replaced):
        """One of the recipes whose skill is meant to be short."""
        assert len(self.follow(name, **replaced).splitlines()) <= 30

    def follow(self, name, **replaced):
        text = (PAGES / f"{name}.md").read_text(encoding="utf-8")
        for old, new in replaced.items():
            text = text.replace(old, new)
        text = re.sub(r"https://\w+\.example\.com", self.rest.url, text)
        text = text.replace("C056EF", self.ops).replace("C078GH", self.leads)
        configuration, skill = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
        self.deployment.configure(**yaml.safe_load(configuration))
        self.deployment.skill(yaml.safe_load(skill)["id"], skill)
        return skill

    async def posted(self, channel, words):
        found = lambda: [m for m in self.slack.visible(channel) if words in m.words]  # noqa: E731
        return (await self.manager.until(found))[0]

    @property
    def sent(self):
        return [(call.method, call.path) for call in self.rest.received]


@pytest.fixture
async def recipes(deployment):
    async with FakeRest() as rest:
        yield Recipes(deployment, rest)
