"""A model that uses the sender's own account."""

from tests.fakes.model import offered, tool_calls
from tests.harness import signing_in
from tests.harness.signing_in import Signer
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import answered, echo, told

wiki = signing_in.wiki
SEARCH = tool_calls(("wiki_search_pages", {"query": "plans"}))


async def test_only_a_need_asks_for_a_sign_in_and_only_a_channels_read_for_approval(
    deployment, slack, model, wiki, ana, bo
):
    model.respond = echo
    deployment.configure(assistant={"tools": ["wiki_*"], "skills": []})
    replica = await deployment.serve()
    talk, signer = SlackTalk(slack, ana.person, bo.person), Signer(ana, wiki, "ana")
    await answered(talk, "ana", "hello")
    assert not ana.person.private and len(talk.posts) == 1

    model.script(tool_calls(("wiki_sign_in", {})), SEARCH)
    await talk.say("ana", "what are our plans?")
    code = await signer.code_from(await signer.invitation(), replica)
    await talk.say("ana", f"`{code.lower()}`")
    card = await talk.shows("wiki_search_pages")
    assert "wiki_search_pages" in offered(model.requests[-1]) and not wiki.calls
    await bo.reply_to(bo.person.press(card, "Approve"))
    assert not wiki.calls
    await talk.press("ana", card, "Approve")
    await talk.shows("ana found 2 pages")

    model.script(SEARCH)
    await ana.person.dm("and now?")
    await ana.until(lambda: any("ana found 2 pages" in m.words for m in ana.person.private))

    await answered(talk, "ana", "signout of everything, how?")
    await answered(talk, "bo", "what did I miss?")
    assert code.lower() not in str(model.requests).lower()
    assert "forgotten" in (await told(talk, "ana", "signout wiki")).words
