import pytest
from redis.asyncio import Redis

from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.harness.chats.slack import SlackChat
from tests.harness.chats.teams import TeamsChat
from tests.harness.deployment import Deployment
from tests.harness.machine import clean_environment
from tests.harness.redis_server import RedisServer
from tests.harness.samples import SAMPLES

pytest_plugins = ["tests.harness.browser", "tests.harness.local_chat"]

clean_environment()


def pytest_configure(config):
    config.addinivalue_line("markers", "platforms(*names): the deployment's: slack, teams or both")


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
async def teams():
    """Its rate limits would make every long run slow, so a test of them switches them on."""
    async with FakeTeams(rate_limits=False) as teams:
        yield teams
    assert teams.breaches == []


@pytest.fixture
def platforms(request):
    """Slack, unless the test has a `platforms` mark. `ana` and `bo` are on the first."""
    mark = request.node.get_closest_marker("platforms")
    return mark.args if mark else ("slack",)


@pytest.fixture
async def deployment(tmp_path, redis_url, platforms, slack, teams, model):
    """Set up for its platforms over HTTP, with no replica running yet."""
    env = {"REDIS_URL": redis_url} | model.env
    for name in platforms:
        env |= {"slack": slack, "teams": teams}[name].env()
    async with Deployment(tmp_path, env, slack=slack, teams=teams) as deployment:
        for id, manifest in SAMPLES.items():
            deployment.skill(id, manifest)
        yield deployment
        # Or stopping would wait for calls that the test left in flight.
        slack.release()
        teams.release()
        model.reset()


@pytest.fixture
async def bot(deployment):
    """One replica with the default configuration."""
    return await deployment.serve()


@pytest.fixture
def ana(platforms, slack, teams):
    if platforms[0] == "teams":
        return TeamsChat(teams.person("Ana"))
    return SlackChat(slack.person("U0ANA"))


@pytest.fixture
def bo(platforms, slack, teams):
    if platforms[0] == "teams":
        return TeamsChat(teams.person("Bo"))
    return SlackChat(slack.person("U0BO"))
