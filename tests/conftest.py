import pytest
from redis.asyncio import Redis

from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.harness.deployment import Deployment
from tests.harness.machine import clean_environment
from tests.harness.redis_server import RedisServer
from tests.harness.samples import SAMPLES
from tests.harness.slack_chat import SlackChat

clean_environment()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis, shared with no other test that is running."""
    redis_server.flush()
    return redis_server.url


@pytest.fixture
async def redis(redis_url):
    async with Redis.from_url(
        redis_url, decode_responses=True, encoding_errors="replace"
    ) as client:
        yield client


@pytest.fixture
async def model():
    async with FakeModel() as model:
        yield model


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack
    assert slack.breaches == []


@pytest.fixture
async def deployment(tmp_path, redis_url, slack, model):
    """Set up for Slack over HTTP, with no replica running yet."""
    env = {"REDIS_URL": redis_url} | slack.env() | model.env
    async with Deployment(tmp_path, env, slack=slack) as deployment:
        for id, manifest in SAMPLES.items():
            deployment.skill(id, manifest)
        yield deployment
        # Or stopping would wait for calls that the test left in flight.
        slack.release()
        model.reset()


@pytest.fixture
async def bot(deployment):
    """One replica with the default configuration."""
    return await deployment.serve()


@pytest.fixture
def ana(slack):
    return SlackChat(slack.person("U0ANA"))


@pytest.fixture
def bo(slack):
    return SlackChat(slack.person("U0BO"))
