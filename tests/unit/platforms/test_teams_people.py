"""Teams' directory, links and destinations, in process against the fake Teams."""

import pytest

from bots.surface import Unconfirmed, Unreachable
from bots.teams.activities import Incoming
from bots.teams.app import connect_teams
from bots.teams.checks import check_teams_destination
from bots.teams.credentials import Credentials
from bots.teams.rosters import Address
from bots.views.blocks import Link, View, say
from engine.directory import LookupFailed
from engine.people import Place
from state.shared_values import SharedValues
from tests.fakes.teams.tenant import APP, CHANNEL, GROUP, OTHER_TENANT

VIEW = View("Hello", (say("Hello"),))


@pytest.fixture
def credentials(teams):
    return Credentials.of(*teams.env().values())


@pytest.fixture
async def bot(credentials, redis):
    async with connect_teams(credentials, SharedValues(redis)) as connection:
        yield connection


async def hear(bot, person, conversation=CHANNEL):
    activity = Incoming.model_validate(person.message("help", conversation))
    await bot.people.learn(activity)
    return await bot.people.person(activity)


@pytest.mark.parametrize("question", ["by_id", "by_email"])
async def test_someone_who_never_wrote_is_found_in_a_roster_and_messaged(teams, bot, question):
    ben = teams.person("Ben")
    ask = getattr(bot.people, question)
    key = ben.object_id.upper() if question == "by_id" else "BEN@example.com"
    assert await ask(key) is None
    await hear(bot, teams.person("Ana"))
    found = await ask(key)
    assert (found.id, found.name, found.email) == (ben.object_id, "Ben", "ben@example.com")
    await bot.surface.post(await bot.surface.direct(found), VIEW, "k")
    assert [message.words for message in ben.private] == ["Hello"]


async def test_someone_seen_only_in_their_own_chat_costs_no_further_call(teams, bot):
    ana = teams.person("Ana")
    await hear(bot, ana, ana.chat)
    found = await bot.people.by_email(ana.email)
    assert found.name == "Ana" and found == await bot.people.by_id(ana.object_id)
    assert len(teams.called("member") + teams.called("roster")) == 1


async def test_the_deactivated_are_nobody_and_an_outsider_cannot_claim_an_address(teams, bot):
    gone = teams.person("Gone")
    gone.deactivated = True
    outsider = teams.person("Eve", tenant=OTHER_TENANT, email="boss@example.com")
    await hear(bot, teams.person("Ana"))
    assert await bot.people.by_id(gone.object_id) is None
    assert await bot.people.by_email("boss@example.com") is None
    found = await bot.people.by_id(outsider.object_id)
    assert (found.outside, found.email) == (OTHER_TENANT, None)


async def test_an_outage_is_not_a_no_and_is_not_remembered(teams, bot):
    ben = teams.person("Ben")
    await hear(bot, teams.person("Ana"))
    teams.directory_outage()
    with pytest.raises(LookupFailed):
        await bot.people.by_email(ben.email)
    teams.release()
    assert (await bot.people.by_email(ben.email)).id == ben.object_id


async def test_a_card_is_posted_and_edited_in_a_channel_never_heard_from(teams, bot):
    await hear(bot, teams.person("Ana"))
    board = teams.channel("board")
    posted = await bot.surface.post(Place(surface="teams", conversation=board), VIEW, "k")
    assert posted.link.startswith(f"https://teams.microsoft.com/l/message/{board}/{posted.id}?")
    await bot.surface.edit(posted, View("t", (say(Link("Thread", posted.link)),)))
    [card] = teams.posted(board)
    assert (card.words, card.links) == ("Thread", [posted.link])


async def test_a_link_opens_the_message_in_a_group_chat_or_the_chat_with_the_bot(teams, bot):
    ana, links = teams.person("Ana"), []
    for conversation in (GROUP, ana.chat):
        await hear(bot, ana, conversation)
        place = Place(surface="teams", conversation=conversation)
        links.append((await bot.surface.post(place, VIEW, "k")).link)
    assert links == [
        f"https://teams.microsoft.com/l/message/{GROUP}/{teams.posted(GROUP)[0].id}"
        "?context=%7B%22contextType%22%3A%22chat%22%7D",
        f"https://teams.microsoft.com/l/chat/0/0?users=28:{APP}",
    ]


@pytest.mark.parametrize(
    ("connector", "host"),
    [
        ("smba.trafficmanager.net", "teams.microsoft.com"),
        ("smba.infra.gcc.teams.microsoft.com", "teams.microsoft.com"),
        ("smba.infra.gov.teams.microsoft.us", "gov.teams.microsoft.us"),
        ("smba.infra.dod.teams.microsoft.us", "dod.teams.microsoft.us"),
    ],
)
async def test_a_threads_link_names_its_own_cloud_and_tenant(bot, connector, host):
    address = Address(service_url=f"https://{connector}/teams", tenant=OTHER_TENANT, kind="channel")
    link = bot.people.link(Place(surface="teams", conversation=CHANNEL, thread="17"), address, "18")
    query = f"tenantId={OTHER_TENANT}&parentMessageId=17"
    assert link == f"https://{host}/l/message/{CHANNEL}/17?{query}"


async def test_a_chat_whose_person_blocked_the_bot_says_so(teams, bot):
    ana = teams.person("Ana")
    chat = await bot.surface.direct(await hear(bot, ana))
    ana.has_blocked = True
    with pytest.raises(Unreachable, match="blocked or removed"):
        await bot.surface.post(chat, VIEW, "k")


async def test_a_500_is_not_taken_for_a_channel_without_the_bot(teams, bot):
    await hear(bot, teams.person("Ana"))
    teams.fail("roster", "ServiceError")
    with pytest.raises(Unconfirmed):
        await bot.surface.post(Place(surface="teams", conversation=teams.channel("b")), VIEW, "k")


async def test_a_destination_without_the_bot_says_so(teams, bot, credentials, redis):
    board = teams.channel("board")
    teams.removed_from.add(board)
    await hear(bot, teams.person("Ana"))
    with pytest.raises(Unreachable, match="not been added"):
        await bot.surface.post(Place(surface="teams", conversation=board), VIEW, "k")
    fine, finding = await check_teams_destination(credentials, SharedValues(redis), board)
    assert not fine and "not been added" in finding
    assert (await check_teams_destination(credentials, SharedValues(redis), CHANNEL))[0]
