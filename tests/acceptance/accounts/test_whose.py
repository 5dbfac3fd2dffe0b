"""An account serves only its own person, and only with their leave where others read."""

from tests.fakes.model import tool_calls
from tests.harness import signing_in
from tests.harness.signing_in import Signer
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import echo

wiki = signing_in.wiki


async def test_an_account_stays_with_its_person_when_names_in_people_change(
    deployment, wiki, ana, bo
):
    deployment.configure(people={"alex": {"slack": ana.person.id}})
    replica = await deployment.serve()
    await ana.person.press(await ana.ask("whoami"), "Sign in")
    await Signer(ana, wiki, "ana").sign_in(replica)
    await replica.stop()

    deployment.configure(people={"alex": {"slack": bo.person.id}, "ana": {"slack": ana.person.id}})
    await deployment.serve()
    assert "wiki account is not connected" in (await bo.ask("whoami")).words
    await (await bo.start("find")).question("Sign in to wiki")
    await (await ana.start("find")).ends("completed")
    assert [user for user, *_ in wiki.calls] == ["ana"]


async def test_a_skill_that_a_model_starts_in_a_channel_asks_before_a_personal_read(
    deployment, slack, model, wiki, ana, bo
):
    model.respond = echo
    deployment.configure(assistant={"tools": [], "skills": ["find"]})
    replica = await deployment.serve()
    await ana.person.press(await ana.ask("whoami"), "Sign in")
    await Signer(ana, wiki, "ana").sign_in(replica)
    talk = SlackTalk(slack, ana.person, bo.person)

    model.script(tool_calls(("skill_find", {})))
    await talk.say("ana", "what are our plans?")
    card = await talk.shows("Acts as")
    assert not wiki.calls
    await talk.press("ana", card, "Approve")
    await ana.until(lambda: wiki.calls)

    model.script(tool_calls(("skill_find", {})))
    await ana.person.dm("and now?")
    await ana.until(lambda: len(wiki.calls) == 2)
