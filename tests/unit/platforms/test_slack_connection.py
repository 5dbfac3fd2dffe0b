"""Sending, identity, set-up and malformed requests, in process against the fake Slack."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from redis.asyncio import Redis

from bots.slack import render
from bots.slack.api import open_api
from bots.slack.app import open_slack
from bots.slack.checks import SlackSetupError, check_slack
from bots.slack.identity import Directory, Installation, Unidentified
from bots.slack.manifest import create_app_link, manifest
from bots.surface import Busy, Rejected, SignedOut, Unconfirmed, Unreachable
from bots.views.blocks import View, say
from bots.views.samples import samples
from engine.people import Person, Place
from engine.tools.types import WrittenFile
from state.pauses import Pauses
from tests.fakes.slack import BOT_USER, CHANNEL, OTHER_TEAM, TEAM
from tests.fakes.slack.delivery import signature
from tests.fakes.slack.server import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET
from tests.harness.waiting import eventually

ANA = Person(surface="slack", id="U0ANA", name="Ana")
VIEW = View("Hello", (say("Hello"),))


def at(channel=CHANNEL, thread=None):
    return Place(surface="slack", conversation=channel, thread=thread)


@asynccontextmanager
async def connect(slack, redis, **changes):
    tokens = {"bot_token": BOT_TOKEN, "signing_secret": SIGNING_SECRET, "app_token": None}
    async with open_slack(**tokens | changes, api_url=f"{slack.url}/api/", redis=redis) as bot:
        await bot.sign_in()
        yield bot


@pytest.fixture
async def connection(slack, redis):
    slack.person(ANA.id)
    async with connect(slack, redis) as connection:
        yield connection


@pytest.fixture
def surface(connection):
    return connection.surface


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("drop", Unconfirmed),
        ("internal_error", Unconfirmed),
        ("ratelimited", Busy),
        ("not_in_channel", Unreachable),
        ("restricted_action_read_only_channel", Unreachable),
        ("token_revoked", SignedOut),
        ("invalid_blocks", Rejected),
    ],
)
async def test_a_failed_post_is_tried_once_and_says_what_kind_it_was(slack, surface, fault, kind):
    slack.fail("chat.postMessage", fault)
    with pytest.raises(kind):
        await surface.post(at(), VIEW, "k")
    assert len(slack.called("chat.postMessage")) == 1


async def test_a_rate_limit_holds_back_every_replica(slack, redis, surface):
    slack.fail("chat.postMessage", "ratelimited", retry_after=30)
    with pytest.raises(Busy):
        await surface.post(at(), VIEW, "k")
    async with connect(slack, redis) as other:
        for replica in (surface, other.surface):
            with pytest.raises(Busy) as busy:
                await replica.post(at(), VIEW, "k")
            assert 1 < busy.value.seconds <= 30
    assert len(slack.called("chat.postMessage")) == 1


async def test_a_replica_that_is_already_sending_learns_of_a_rate_limit(redis):
    one, other = Pauses(redis), Pauses(redis)
    assert await other.left("posts") == 0
    await one.begin("posts", 30)
    assert 1 < await eventually(lambda: other.left("posts")) <= 30
    assert await other.left("edits") == 0


async def test_a_person_can_be_told_while_redis_is_away(slack, tmp_path):
    ana = slack.person(ANA.id)
    absent = Redis(unix_socket_path=str(tmp_path / "absent"))
    async with absent, connect(slack, absent) as connection:
        await connection.surface.send_private(at(), ANA, VIEW, None)
    assert [message.words for message in ana.private] == ["Hello"]


@pytest.mark.parametrize("where", ["channel", "thread", "deleted thread"])
async def test_a_post_is_found_again_among_many(slack, surface, where):
    someone = slack.person()
    root = someone.write("root")
    place = at(thread=None if where == "channel" else root.ts)
    if where == "deleted thread":
        slack.delete(root)
    since = time.time()
    for _ in range(20):
        copy = someone.write("before", thread_ts=place.thread)
        copy.metadata = {"event_type": "skillrelay_post", "event_payload": {"key": "k"}}
    posted = await surface.post(place, VIEW, "k")
    for _ in range(20):
        someone.write("after", thread_ts=posted.place.thread)
    assert (posted.place == place) == (where != "deleted thread")
    assert await surface.find(place, "k", since) == posted
    assert await surface.find(place, "other", since) is None


WROTE = View("t", (say("Wrote <!here> _a_.md"),), file=WrittenFile(name="a.md", content="é\r\n"))


async def test_a_file_is_uploaded_to_the_thread_and_found_if_the_reply_is_lost(slack, surface):
    place, since = at(thread=slack.person().write("root").ts), time.time()
    slack.fail("upload_url", "drop")
    slack.fail("files.completeUploadExternal", "drop", stored=True)
    with pytest.raises(Unconfirmed):
        await surface.post(place, WROTE, "k")
    [message] = slack.replies(CHANNEL, place.thread)
    assert [(file.name, file.content.decode()) for file in message.files] == [("a.md", "é\r\n")]
    assert message.words == "Wrote <!here> _a_.md" and not message.pings
    assert (await surface.find(place, "k", since)).place == place
    assert await surface.find(place, "other", since) is None


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ("files.getUploadURLExternal", "missing_scope"),
        ("upload_url", "drop"),
        ("files.completeUploadExternal", "file_uploads_disabled"),
    ],
)
async def test_a_refused_upload_leaves_the_words_and_says_so(slack, surface, call, fault):
    slack.fail(call, fault, times=9)
    await surface.post(at(), WROTE, "k")
    [message] = slack.visible(CHANNEL)
    assert "Wrote" in message.words and "did not take" in message.words and not message.files


async def test_a_private_reply_goes_to_a_thread_only_once_it_has_replies(slack, surface):
    ana = slack.person(ANA.id)
    root = ana.write("root")
    await surface.send_private(at(thread=root.ts), ANA, VIEW, None)
    ana.write("reply", thread_ts=root.ts)
    await surface.send_private(at(thread=root.ts), ANA, VIEW, None)
    assert [message.thread_ts for message in ana.private] == [None, root.ts]


async def test_a_private_reply_falls_back_to_a_direct_message(slack, surface):
    closed = slack.add_channel("private", joined=False)
    slack.fail("response_url", "expired_url")
    await surface.send_private(at(closed), ANA, VIEW, slack.new_response_url(ANA.id, closed))
    assert [(m.channel, m.words) for m in slack.messages] == [(slack.dm(ANA.id), "Hello")]


async def test_only_a_shared_channel_has_outsiders(slack, surface):
    assert await surface.outsiders(at(slack.add_channel(shared_with=(OTHER_TEAM,)))) == {OTHER_TEAM}
    assert await surface.outsiders(at()) == set()
    assert await surface.outsiders(await surface.direct(ANA)) == set()


@pytest.fixture
async def api(slack):
    async with open_api(BOT_TOKEN, f"{slack.url}/api/", None) as api:
        yield api


def directory(api, enterprise=None):
    return Directory(api, Installation("Home", TEAM, enterprise, BOT_USER, None))


@pytest.mark.parametrize(
    ("real", "named", "outside"),
    [
        (TEAM, TEAM, None),
        (TEAM, None, None),
        (OTHER_TEAM, OTHER_TEAM, OTHER_TEAM),
        (OTHER_TEAM, None, OTHER_TEAM),
    ],
)
async def test_one_look_up_says_whose_a_person_is(slack, api, real, named, outside):
    slack.person("U0BO", team=real)
    people = directory(api)
    found = await asyncio.gather(*(people.person("U0BO", named, None) for _ in range(5)))
    assert {(person.name, person.outside) for person in found} == {("u0bo", outside)}
    assert len(slack.called("users.info")) == 1


@pytest.mark.parametrize("fault", ["fatal_error", "hold"])
async def test_a_failed_look_up_refuses_only_if_it_was_needed(slack, api, fault):
    slack.person("U0BO")
    failing = slack.fail("users.info", fault, times=9)
    people = directory(api)
    assert (await people.person("U0BO", TEAM, "bo")).name == "bo"
    with pytest.raises(Unidentified):
        await people.person("U0BO", None, "bo")
    failing.release()
    assert (await people.person("U0BO", None, "bo")).outside is None


@pytest.mark.parametrize(("organisation", "outside"), [("E0OURS", None), ("E0THEIRS", OTHER_TEAM)])
async def test_on_enterprise_grid_the_organisation_decides(organisation, outside):
    async def user_info(request):
        user = {"team_id": OTHER_TEAM, "enterprise_user": {"enterprise_id": organisation}}
        return web.json_response({"ok": True, "user": user})

    grid = web.Application()
    grid.router.add_route("*", "/api/users.info", user_info)
    async with (
        TestServer(grid) as server,
        open_api(BOT_TOKEN, str(server.make_url("/api/")), None) as api,
    ):
        assert (await directory(api, "E0OURS").person("W0BO", OTHER_TEAM, "bo")).outside == outside


def event(**inner):
    return json.dumps({"type": "event_callback", "team_id": TEAM, "event": inner})


def interaction(**payload):
    common = {"user": {"id": ANA.id, "team_id": TEAM}, "trigger_id": "t", "team": {"id": TEAM}}
    return urlencode({"payload": json.dumps(common | payload)})


async def test_requests_that_mean_nothing_never_reach_the_chat(connection):
    mention = {"type": "app_mention", "user": ANA.id, "channel": CHANNEL, "ts": "1.1", "text": "x"}
    button = {"type": "button", "action_id": "press0", "block_id": "b", "value": "not ours"}
    expected = {
        "": 400,
        "{broken": 400,
        "[1]": 400,
        "payload=7": 400,
        "payload=%7B": 400,
        "command=%2Fskill": 400,
        json.dumps({"type": "event_callback", "event": "x"}): 400,
        event(**mention | {"channel": None}): 400,
        interaction(type="block_actions", actions=[]): 400,
        interaction(type="block_actions", actions=[button], container={"channel_id": CHANNEL}): 400,
        interaction(type="view_submission", view={"type": "modal", "callback_id": "form"}): 400,
        event(type="reaction_added", user=ANA.id): 200,
        json.dumps({"type": "app_rate_limited"}): 200,
        event(**mention, bot_id="B0OTHER"): 200,
        event(**mention, edited={"ts": "1.2"}): 200,
        event(**mention | {"type": "message", "channel_type": "channel"}): 200,
        event(
            **mention | {"type": "message", "channel_type": "im"}, subtype="message_changed"
        ): 200,
        "ssl_check=1&token=x": 200,
    }
    app = web.Application()
    app.add_routes(connection.routes(chat=None))  # A request that reached it would get a 500.
    async with TestClient(TestServer(app)) as client:

        async def send(body, secret=SIGNING_SECRET):
            kind = "json" if body.startswith(("{", "[")) else "x-www-form-urlencoded"
            headers = signature(secret, body) | {"Content-Type": f"application/{kind}"}
            return await client.post("/slack/events", data=body, headers=headers)

        assert {body: (await send(body)).status for body in expected} == expected
        assert (await send(event(**mention))).status == 500
        assert (await send("{broken", secret="wrong")).status == 401
        assert (await client.post("/slack/events", data=b"\xff")).status == 401
        challenge = await send(json.dumps({"type": "url_verification", "challenge": "abc"}))
        assert await challenge.json() == {"challenge": "abc"}


async def test_without_a_signing_secret_there_is_no_route(slack, redis):
    async with connect(slack, redis, signing_secret=None) as connection:
        assert connection.routes(chat=None) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bot_token": APP_TOKEN}, "SLACK_BOT_TOKEN is not a bot token"),
        ({"bot_token": "xoxe.xoxb-1-abc"}, "token rotation"),
        ({"bot_token": "xoxb-wrong"}, r"refused SLACK_BOT_TOKEN \(invalid_auth\)"),
        ({"app_token": BOT_TOKEN}, "SLACK_APP_TOKEN is not an app-level token"),
        ({"app_token": "xapp-wrong"}, r"refused SLACK_APP_TOKEN \(invalid_auth\)"),
    ],
)
async def test_a_wrong_token_stops_the_start_and_is_named(slack, redis, changes, message):
    with pytest.raises(SlackSetupError, match=message):
        async with connect(slack, redis, **changes) as connection, connection.socket(chat=None):
            pass


async def test_the_checks_have_slack_judge_the_samples_and_post_nothing(slack, monkeypatch):
    async def verdicts():
        findings = await check_slack(BOT_TOKEN, SIGNING_SECRET, None, f"{slack.url}/api/")
        return [(fine, text) for fine, text in findings if "sample" in text]

    count = len(samples("slack"))
    assert await verdicts() == [(True, f"Slack accepts all {count} sample cards and forms.")]
    sent = [call.params for call in slack.calls if call.method == "blocks.validate"]
    assert len(sent) > count and sum("view" in params for params in sent) == 3
    assert slack.messages == []

    monkeypatch.setattr(render, "MAX_LABEL", 200)
    [(fine, text)] = await verdicts()
    assert fine is False
    assert '"confirmation": must be less than 76 characters at /blocks/2/elements/1/text' in text

    slack.fail("blocks.validate", "unknown_method")
    [(fine, text)] = await verdicts()
    assert fine is None and f"did not judge {count} of" in text and "unknown_method" in text


async def test_the_checks_name_what_is_missing(slack):
    async def faults(secret, app_token):
        findings = await check_slack(BOT_TOKEN, secret, app_token, f"{slack.url}/api/")
        return " ".join(text for fine, text in findings if not fine)

    assert await faults(SIGNING_SECRET, APP_TOKEN) == ""
    assert "Set SLACK_APP_TOKEN" in await faults(None, None)
    assert "SLACK_SIGNING_SECRET holds a token" in await faults(APP_TOKEN, None)
    slack.organisation = "E0OURS"
    assert "Install it in one workspace" in await faults(None, APP_TOKEN)
    slack.scopes.remove("users:read")
    assert "lacks these scopes: users:read." in await faults(None, APP_TOKEN)
    slack.fail("auth.test", "drop")
    assert "Check the network" in await faults(None, APP_TOKEN)


def test_the_manifest_has_addresses_only_for_http():
    over_http = manifest("https://bot.example.com/")
    assert json.dumps(over_http).count('"https://bot.example.com/slack/events"') == 3
    assert not over_http["settings"]["socket_mode_enabled"]
    [linked] = parse_qs(urlsplit(create_app_link()).query)["manifest_json"]
    assert json.loads(linked)["settings"]["socket_mode_enabled"]
    assert "url" not in linked


def test_the_manual_explains_every_scope():
    manual = (Path(__file__).parents[3] / "docs" / "slack.md").read_text(encoding="utf-8")
    assert [
        s for s in manifest(None)["oauth_config"]["scopes"]["bot"] if f"`{s}`" not in manual
    ] == []
