import pytest

from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import echo


@pytest.fixture
def open_talk(deployment, slack, model):
    """Makes an empty Slack thread. The assistant is on, and repeats what it is told."""
    slack.rate_limits = False
    model.respond = echo
    deployment.configure(assistant={}, starts_per_minute=1000)
    ana, bo = slack.person("U0ANA", name="Ana"), slack.person("U0BO", name="Bo")
    return lambda *channel: SlackTalk(slack, ana, bo, *channel)


@pytest.fixture
def talk(open_talk):
    return open_talk()
