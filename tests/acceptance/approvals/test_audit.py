"""What people do in chat, as `skillrelay audit --json` exports it."""

import hashlib
import json

import pytest

from state import keys
from state.runs import packing
from tests.fakes.rest import FakeRest
from tests.harness import terminal
from tests.harness.chats import surfaces

cli = terminal.cli


async def audit(cli, *filters):
    done = await cli("audit", "--json", *filters)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize("surface", surfaces.IN_CHAT)
async def test_the_log_holds_who_did_what_the_exact_call_and_its_outcome(bot, cli, ana, surface):
    thread = await ana.start("decision-log")
    await thread.fill({"title": "Use Redis", "decision": "It is durable."})
    await thread.fill({"content": "Edited."}, "Edit")
    await thread.ends("completed")
    await bot.stop()  # its log would mix with the command's output

    entries = await audit(cli, "--run", thread.run_id)

    by_kind = {entry["what"]: entry for entry in entries}
    deeds = ["started", "inputs", "edited", "approved", "write_started"]
    kinds = [entry["what"] for entry in entries if entry["what"] != "answered"]
    assert kinds == [*deeds, "write_finished", "ended"]
    for deed in deeds:
        assert [person["surface"] for person in by_kind[deed]["by"]] == [surface]
    assert by_kind["inputs"]["detail"]["values"]["title"] == "Use Redis"
    assert "It is durable." in by_kind["edited"]["detail"]["arguments"]["content"]
    for deed in ("approved", "write_started"):
        assert by_kind[deed]["detail"]["tool"] == "skiller_createFile"
        assert by_kind[deed]["detail"]["arguments"]["content"] == "Edited."
    assert by_kind["write_finished"]["detail"]["is_error"] is False
    assert "use-redis.md" in by_kind["write_finished"]["detail"]["result"]


async def test_a_rejection_and_an_answer_are_logged_under_who_gave_them(bot, cli, ana, bo):
    write = await ana.start("#createFile filePath=a.md content=Words")
    await bo.reply_to(bo.person.press(await write.question(), "Approve"))
    await write.choose("Reject")
    await write.ends("rejected")
    gate = await ana.start("gate")
    await bo.person.press(await gate.question(), "Open")
    await gate.ends("completed")
    await bot.stop()

    started, rejected, ended = await audit(cli, "--run", write.run_id)
    [answered] = await audit(cli, "--person", "slack:U0BO")

    assert [e["what"] for e in (started, rejected, ended)] == ["started", "rejected", "ended"]
    assert [person["id"] for person in rejected["by"]] == ["U0ANA"]
    assert rejected["detail"]["arguments"] == {"filePath": "a.md", "content": "Words"}
    assert (answered["run_id"], answered["what"]) == (gate.run_id, "answered")
    assert "Open" in answered["detail"].values()


async def test_an_address_finds_all_of_a_persons_entries_or_is_refused(deployment, cli, ana, bo):
    people = {"daria": {"slack": "U0ANA", "email": "daria@example.com"}}
    deployment.configure(people=people | {"idle": {"slack": "U0ID", "email": "idle@example.com"}})
    bot = await deployment.serve()
    await bo.start("gate")
    gate = await ana.start("gate")
    await gate.choose("Open")
    await gate.ends("completed")
    await bot.stop()

    hers = await audit(cli, "--person", "U0ANA")
    assert [entry["what"] for entry in hers][:2] == ["started", "answered"]
    for spelling in ("Daria@Example.com", "daria"):
        assert await audit(cli, "--person", spelling) == hers
    assert await audit(cli, "--person", "idle@example.com") == []
    unknown = await cli("audit", "--person", "who@example.com")
    assert unknown.exit_code == 2 and "Give their name or id" in unknown.output


@pytest.mark.parametrize(
    "long",
    ['é"😀\n' * 30_000, [{"n": n} for n in range(9000)], {f"key {n}": n for n in range(9000)}],
    ids=["text", "list", "object"],
)
async def test_a_long_value_is_cut_and_can_be_checked_against_its_digest(
    deployment, cli, redis, long
):
    params = {"content": "{{ outputs.found }}", "user": "bo"}
    look = {"id": "look", "type": "tool", "tool": "iam_look", "output": "found"}
    put = {"id": "put", "type": "tool", "tool": "iam_put", "params": params}
    deployment.skill("copy", {"name": "Copy", "steps": [look, put]})
    async with FakeRest() as rest:
        tools = {
            "iam_look": rest.tool("GET", "/", read_only=True),
            "iam_put": rest.tool("PUT", "/"),
        }
        deployment.configure(
            http_tools=tools, policies=[{"tools": ["iam_put"], "approval": "none"}]
        )
        rest.answer(200, long)
        assert (await cli("run", "copy")).exit_code == 0
        [sent] = rest.calls("PUT")

    started, finished = (entry["detail"] for entry in await audit(cli, "--what", "write_*"))

    whole = json.dumps(
        sent.body, ensure_ascii=False, separators=(",", ":"), sort_keys=True
    ).encode()
    digest = {"bytes": len(whole), "sha256": hashlib.sha256(whole).hexdigest()}
    assert started["shortened"] == {"arguments": digest}
    assert (started["tool"], started["arguments"]["user"]) == ("iam_put", "bo")
    kept = started["arguments"]["content"]
    assert type(kept) is type(long) and len(kept) > 500
    assert "result" in finished["shortened"] and finished["result"].endswith("…")
    assert sum(len(packing.unpack(e["packed"])) for _, e in await redis.xrange(keys.AUDIT)) < 32_000
