"""Who may reach the bot through Teams, and where the bot's own token goes."""

import time

import pytest

from tests.fakes.teams import CHANNEL, GROUP, OTHER_TENANT, TENANT, FakeTeams
from tests.harness.chats.teams import TeamsChat, run_cards

pytestmark = pytest.mark.platforms("teams")


def bad_tokens(teams):
    now = int(time.time())
    return {
        "missing": "",
        "not a token": "Bearer nonsense",
        "expired": teams.token(nbf=now - 4000, exp=now - 400),
        "never expiring": teams.token(exp=None),
        "not yet valid": teams.token(nbf=now + 400),
        "for another app": teams.token(aud="0a990000-0000-4000-8000-000000000002"),
        "for no app": teams.token(aud=None),
        "from another issuer": teams.token(iss="https://issuer.example.com"),
        "signed with an unpublished key": teams.token(key="second"),
        "signed with another key than it names": teams.token(key="second", kid="first"),
        "unsigned": teams.token(algorithm="none"),
        "signed with a shared secret": teams.token(algorithm="HS256"),
        "naming no service URL": teams.token(serviceurl=None),
    }


async def test_a_bad_token_starts_nothing_and_answers_nothing(bot, ana, teams):
    thread = await ana.start("gate")
    card = await thread.question()

    for fault, token in bad_tokens(teams).items():
        for activity in (ana.person.message("loop"), ana.person.click(card, "Keep shut")):
            assert (await teams.deliver(activity, authorization=token)).status == 403, fault

    assert teams.called("open") == []
    await thread.choose("Open")
    await thread.ends("completed")
    assert run_cards(teams) == [thread.run_card]


async def test_a_little_clock_skew_and_a_trailing_slash_do_no_harm(bot, ana, teams):
    now = int(time.time())
    for change in ({"exp": now - 200}, {"nbf": now + 200}, {"serviceurl": teams.service_url[:-1]}):
        await ana.run_from(ana.person.mention("gate", authorization=teams.token(**change)))


async def test_a_service_url_that_the_token_does_not_name_is_never_called(bot, ana, teams):
    thread = await ana.start("gate")
    card, person = await thread.question(), ana.person

    async with FakeTeams() as elsewhere:
        install = person.activity("installationUpdate", CHANNEL, action="add")
        for activity in (person.message("loop"), person.click(card, "Keep shut"), install):
            for url in (elsewhere.service_url, teams.service_url + "more/", ""):
                assert (await teams.deliver(activity | {"serviceUrl": url})).status == 403
        await thread.choose("Open")
        await thread.ends("completed")

    assert elsewhere.calls == []
    assert run_cards(teams) == [thread.run_card]


async def test_only_teams_and_keys_endorsed_for_it_are_accepted(deployment, ana, teams):
    teams.keys["second"] = ["webchat"]
    await deployment.serve()
    message = ana.person.message("gate")

    assert (await teams.deliver(message, authorization=teams.token(key="second"))).status == 403
    assert (await teams.deliver(message | {"channelId": "webchat"})).status == 403
    assert "Nothing has run" in (await ana.ask("runs")).words


async def test_a_newly_published_key_is_picked_up(bot, ana, teams):
    await ana.ask("help")
    teams.keys["second"] = []

    await ana.run_from(ana.person.mention("gate", authorization=teams.token(key="second")))


async def test_unknown_keys_do_not_make_the_bot_fetch_keys_again_and_again(bot, ana, teams):
    await ana.ask("help")
    teams.fail("keys", 503, times=100)

    for number in range(10):
        ack = await ana.person.mention("gate", authorization=teams.token(kid=f"new-{number}"))
        assert ack.status != 200

    assert len(teams.called("keys")) <= 2
    await (await ana.start("gate")).question()


async def test_another_tenant_starts_nothing_with_a_good_token(bot, ana, teams):
    stranger = teams.person("Eve", tenant=OTHER_TENANT)
    ack = await stranger.dm("gate")

    thread = await ana.start("loop")
    await thread.question()
    assert ack.status in (200, 403)
    assert run_cards(teams) == [thread.run_card]


async def test_an_outsider_in_our_channel_starts_and_answers_nothing(bot, ana, teams):
    thread = await ana.start("gate")
    card = await thread.question()
    outsider = teams.person("Eve", tenant=OTHER_TENANT)

    await outsider.mention("loop")
    told = await TeamsChat(outsider).reply_to(outsider.press(card, "Keep shut"))

    assert "allow_external" in told.words
    await thread.choose("Open")
    await thread.ends("completed")
    assert run_cards(teams) == [thread.run_card]


async def test_a_run_started_among_outsiders_moves_to_the_requesters_chat(bot, ana, teams):
    teams.person("Eve", tenant=OTHER_TENANT)

    thread = await ana.start("gate")

    await thread.choose("Open")
    await thread.ends("completed")
    assert thread.conversation == ana.person.chat
    assert not any("gate" in message.words.lower() for message in teams.posted(CHANNEL))


async def test_a_run_started_where_someone_anonymous_reads_moves_too(bot, ana, teams):
    teams.person("Visitor").anonymous = True

    thread = await TeamsChat(ana.person, GROUP).start("gate")

    assert thread.conversation == ana.person.chat


async def test_a_tenant_in_allow_external_may_answer(deployment, ana, teams):
    deployment.configure(allow_external=[OTHER_TENANT])
    await deployment.serve()
    thread = await ana.start("gate")

    await teams.person("Eve", tenant=OTHER_TENANT).press(await thread.question(), "Open")

    await thread.ends("completed")


async def test_a_failed_look_up_refuses_and_the_next_press_works(bot, ana, bo, teams):
    thread = await ana.start("gate")
    card = await thread.question()
    outage = teams.fail("member", "ServiceError", times=100)

    assert "again" in (await bo.reply_to(bo.person.press(card, "Keep shut"))).words

    outage.release()
    await bo.person.press(card, "Open")
    await thread.ends("completed")


async def test_someone_anonymous_answers_nothing(bot, ana, bo, teams):
    thread = await ana.start("gate")
    click = bo.person.click(await thread.question(), "Keep shut")
    del click["from"]["aadObjectId"]

    await teams.deliver(click)

    await thread.choose("Open")
    await thread.ends("completed")


async def test_the_bots_token_comes_from_its_own_tenant_and_is_reused(bot, ana, teams):
    thread = await ana.start("gate")
    await thread.choose("Open")
    await thread.ends("completed")

    assert [call.path for call in teams.called("login")] == [f"/{TENANT}/oauth2/v2.0/token"]
    assert {call.token for call in teams.called("send")} == set(teams.issued)
    assert not any(call.token for call in teams.called("openid") + teams.called("keys"))


async def test_a_token_is_renewed_before_it_is_refused(deployment, ana, teams):
    teams.token_lifetime = 1
    await deployment.serve()
    await ana.ask("help")
    await ana.until(lambda: time.monotonic() > max(teams.issued.values()))
    teams.token_lifetime, before = 3599, len(teams.calls)

    await (await ana.start("gate")).question()

    assert not any(call.error for call in teams.calls[before:])


@pytest.mark.parametrize("setting", ["TEAMS_TENANT_ID", "TEAMS_APP_ID", "TEAMS_APP_SECRET"])
async def test_start_up_fails_and_names_a_missing_setting(deployment, setting):
    del deployment.env[setting]

    with pytest.raises(Exception, match=setting):
        await deployment.serve()
