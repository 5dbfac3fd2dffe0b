"""What format 2 added, left waiting by `waiting_runs` and finished by its test.

That is conversations, standing approvals, lookups, gateway calls, accounts, hooks, keys, parallel
items, asks and large values. Memory and packages, which format 1's file lacks, are here too.
"""

import asyncio
import os
from functools import partial

from engine.tools.sign_ins import SignIn, Slot
from state.vault import Vault
from tests.fakes.model import tool_calls
from tests.fakes.oauth import PUBLIC_URL, SECRET_KEY, FakeOAuth
from tests.fakes.slack import CHANNEL
from tests.harness import hooks
from tests.harness.deployment import COMMAND
from tests.harness.programs import mcp_over_http, token
from tests.harness.signing_in import FIND, WRITE, Signer
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import answered, echo, heard
from tests.stored.steps import A_CENTURY, ASK, put

_POLL = {"id": "poll", "type": "ask", "people": ["leads"], "message": "Lunch?", "output": "poll"}
_LARGE = " ".join(map(str, range(5000)))
SKILLS = {
    "standing": {"steps": [put("standing")]},
    "lookup": {"steps": [put("lookup")]},
    "choose": {"steps": [put("{{ item }}", for_each=["one", "two"], approval={"each": True})]},
    "parallel": {"steps": [put("{{ item }}", for_each=["a", "b", "c"], parallel=2)]},
    "key": {"concurrency": {"key": "only"}, "steps": [ASK]},
    "ask": {
        "steps": [_POLL | {"options": ["Pizza", "Sushi"]}],
        "output": {"summary": "{{ outputs.poll.answers | map: 'selectedOption' | join: '+' }}"},
    },
    "large": {
        "inputs": [{"name": "text", "default": _LARGE}],
        "steps": [ASK],
        "output": {"summary": "{{ inputs.text | size }} characters"},
    },
    "account": {"steps": [WRITE]},
    "sign-in": {"steps": [FIND]},
    "hook": {"steps": [put("hook")]},
    "chosen": {"steps": [{"id": "tell", "type": "message", "message": "Told", "to": "ops"}]},
}
_PACKAGE = """
name: packaged
memory: [{collection: notes, query: failover}]
steps: [{id: tell, type: message, message: "{{ memory.notes[0].text }}"}]
"""
_WORDS = {
    "write it": tool_calls(("put", {"kind": "turn"})),
    "tell them": tool_calls(("skill_chosen", {})),
}
_DELIVERY = {"Idempotency-Key": "alert-1"}
_CALL = ("put", {"kind": "gateway"})
#: What `finish` sends.
WRITES = ["c", "gateway", "hook", "lookup", "one", "standing", "turn", "two"]


def _respond(summary, body):
    """A request without tools is for a conversation's summary."""
    if not body.get("tools"):
        return summary
    return (body["messages"][-1]["role"] == "user" and _WORDS.get(heard(body))) or echo(body)


async def configure(deployment, rest):
    """On top of `waiting_runs.configure`. Returns the server that people sign in to."""
    wiki = await deployment.enter_async_context(FakeOAuth())
    deployment.env["SKILLRELAY_SECRET_KEY"] = SECRET_KEY
    to = {"to": "ops", "approvers": ["slack:U0ANA"]}
    deployment.configure(
        assistant={"tools": ["put"], "skills": ["chosen"]},
        models={"max_history_characters": 2000},
        starts_per_minute=100,
        public_url=PUBLIC_URL,
        mcp_servers={"wiki": wiki.config},
        http_tools={
            "put": rest.tool("POST", "/put"),
            "boss": rest.tool("GET", "/boss", read_only=True),
        },
        lookups={"boss": {"tool": "boss", "value": "{{ result.id }}"}},
        policies=[
            {"tools": ["put"], "skills": ["wait"], "approval": "none"},
            {"tools": ["put"], "skills": ["standing"], "approval": {"standing": A_CENTURY}},
            {"tools": ["put"], "skills": ["lookup"], "approval": {"approvers": ["boss"]}},
            {"skills": ["packaged"], "memory": ["notes"]},
        ],
        destinations={"ops": {"slack": CHANNEL}},
        api_tokens=token("ci", [], tools=["put"], **to),
        hooks={"alerts": {"secret": hooks.SECRET, "skill": "hook", **to}},
    )
    # Those that start again after the restore.
    for id in ("standing", "hook"):
        deployment.skill(id, {"name": id, **SKILLS[id]})
    rest.answer(200, {"id": "slack:U0BO"}, method="GET")
    return wiki


async def _command(deployment, *arguments):
    how = {"cwd": deployment.folder, "env": os.environ | deployment.env}
    process = await asyncio.create_subprocess_exec(COMMAND, *arguments, **how)
    assert await process.wait() == 0


async def leave(deployment, replica, model, rest, wiki, ana, bo):
    """Returns what `finish` needs to find it all again."""
    for id, skill in SKILLS.items():
        deployment.skill(id, {"name": id, **skill})
    (package := deployment.folder / "packaged").mkdir()
    (package / "skill.yaml").write_text(_PACKAGE)
    (package / "CHANGELOG.md").write_text("## 1.0.0\n")
    (deployment.folder / "note.md").write_text("In a failover, promote the standby.")
    await _command(deployment, "install", "packaged", "--yes")
    await _command(deployment, "memory", "add", "notes", "note.md")

    threads = {}
    for id in ("standing", "lookup", "choose", "parallel", "key", "ask", "large", "account"):
        threads[id] = await ana.start(id)
        await threads[id].question()
    threads["queued"] = await ana.start("key")
    await threads["queued"].shows(threads["key"].run_id)
    labels = (await threads["standing"].question()).labels
    await threads["standing"].choose(next(x for x in labels if x.startswith("Approve for")))
    await threads["standing"].ends("completed")
    rest.answer("drop", method="POST", times=2)
    labels = (await threads["parallel"].question()).labels
    await threads["parallel"].choose(next(x for x in labels if x.startswith("Approve")))
    await threads["parallel"].question("Outcome unknown")
    await bo.person.press(await threads["ask"].question(), "Sushi")
    await threads["ask"].question("Sushi: ")

    wiki.lifetime = 100 * 365 * 86400
    await Signer(ana, wiki, "ana").sign_in(replica)
    await threads["account"].question("wiki_create_page")
    threads["sign-in"] = await bo.start("sign-in")
    await Signer(bo, wiki, "bo").invitation()

    answer = await hooks.Sender(replica, "alerts").send({}, headers=_DELIVERY)
    threads["hook"] = await hooks.thread_of(ana, answer)
    await threads["hook"].question()
    async with mcp_over_http(replica) as agent:
        assert (await agent.call_tool(*_CALL)).is_error

    model.respond = partial(_respond, "In short: plums")
    talks = {id: SlackTalk(ana.slack, ana.person, bo.person) for id in ("turn", "chosen", "long")}
    await answered(talks["turn"], "ana", "hello there")
    await talks["turn"].say("ana", "write it")
    await talks["chosen"].say("ana", "tell them")
    for id, label in (("turn", "Approve"), ("chosen", "Run")):
        await _offering(talks[id], label)
    for number in range(4):
        await answered(talks["long"], "ana", f"part {number}" + " plum" * 100)
    return {
        "runs": {id: thread.ts for id, thread in threads.items()},
        "talks": {id: talk.ts for id, talk in talks.items()},
        "wiki": {"urls": [wiki.url, wiki.issuer], "tokens": wiki.tokens_of("ana")},
    }


async def _offering(talk, label):
    return await talk.until(lambda: next((m for m in talk.posts if label in m.labels), None))


async def move_account(left, redis, wiki):
    """A sign-in names its server's address, and this test's server has another."""

    def moved(sign_in):
        text = sign_in.model_dump_json()
        for old, new in zip(left["wiki"]["urls"], [wiki.url, wiki.issuer], strict=True):
            text = text.replace(old, new)
        return SignIn.model_validate_json(text)

    await Slot.of(Vault(redis, SECRET_KEY), "slack:U0ANA", "wiki").update(moved)
    wiki.accept("ana", left["wiki"]["tokens"])


async def finish(left, threads, replica, model, wiki, ana, bo):
    model.respond = partial(_respond, "A later summary")
    await bo.person.press(await threads["lookup"].question(), "Approve")
    await threads["choose"].fill({}, "Choose")
    for id, labels in {
        "parallel": ["It happened", "It happened"],
        "key": ["Continue"],
        "queued": ["Continue"],
        "ask": ["Pizza"],
        "large": ["Continue"],
        "account": ["Approve"],
        "hook": ["Approve"],
    }.items():
        for label in labels:
            await threads[id].choose(label)
    await bo.person.press(await threads["sign-in"].question(), "Sign in")
    await Signer(bo, wiki, "bo").sign_in(replica)
    for thread in threads.values():
        await thread.ends("completed")
    await threads["ask"].shows("Pizza+Sushi")
    await threads["large"].shows(f"{len(_LARGE)} characters")
    assert [call[:2] for call in sorted(wiki.calls)] == [
        ("ana", "create_page"),
        ("bo", "search_pages"),
    ]

    covered = await ana.run_from(threads["standing"].mention("standing"))
    await covered.shows("Approved in advance")
    await covered.ends("completed")
    await (await ana.run_from(ana.person.mention("packaged"))).shows("promote the standby")
    repeat = await hooks.Sender(replica, "alerts").send({}, headers=_DELIVERY)
    assert repeat["run_id"] == threads["hook"].run_id
    (card,) = (m for m in ana.slack.messages if "gateway" in m.words and "Approve" in m.labels)
    await ana.person.press(card, "Approve")
    async with mcp_over_http(replica) as agent:
        assert not (await agent.call_tool(*_CALL)).is_error

    talks = {id: SlackTalk(ana.slack, ana.person, bo.person) for id in left["talks"]}
    for id, talk in talks.items():
        talk.ts = left["talks"][id]
    for id, label, words in (("turn", "Approve", '"ok"'), ("chosen", "Run", "Completed")):
        await talks[id].press("ana", await _offering(talks[id], label), label)
        await talks[id].shows(words)
    # Neither is in what Slack gives of the thread, and a follow-up needs the floor.
    for id, remembered in (("turn", "Re: hello there"), ("long", "In short: plums")):
        await answered(talks[id], "ana", "and now?", "write")
        assert remembered in str(model.requests)
