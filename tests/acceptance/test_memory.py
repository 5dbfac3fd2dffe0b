"""Memory collections: filled from files and from chat, and read by the skills granted them."""

import json

import pytest

from tests.harness import terminal

cli = terminal.cli

RUNBOOK = (
    "# Database\n\n## Failover\n\nPromote the replica.\n\n## Backups\n\nNightly, in the café.\n"
)
ADVISE = """
    name: Advise
    inputs: [{name: topic}]
    memory: [{collection: runbooks, query: "{{ inputs.topic }}", limit: 1}]
    steps:
      - id: answer
        type: llm
        message: "{% for p in memory.runbooks %}{{ p.source }}|{{ p.heading }}|{{ p.text }}{% endfor %}"
"""  # noqa: E501


@pytest.fixture
def write(deployment):
    def write(name, content=RUNBOOK):
        path = deployment.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def memory(cli):
    async def memory(*words, code=0):
        done = await cli("memory", *words)
        assert done.exit_code == code, done.output
        return done.stderr if code else done.stdout

    return memory


@pytest.fixture
def search(memory):
    async def search(words):
        return json.loads(await memory("search", "runbooks", "--json", words))

    return search


async def test_a_skill_reads_what_another_replica_was_told_with_its_source(
    deployment, write, memory, ana, model
):
    deployment.skill("advise", ADVISE)
    grant = {"skills": ["advise"], "memory": ["runbooks"]}
    deployment.configure(policies=[grant], admins=["slack:U0ANA"])
    write("ops/db.md")
    await memory("add", "runbooks", "ops")
    model.script("One.", "Two.")

    first = await deployment.serve()
    await (await ana.start("advise promoting")).ends("completed")
    await ana.ask("remember runbooks The pager is {{ blue }}.")
    await first.stop()
    await deployment.serve()
    await (await ana.start("advise pager")).ends("completed")

    assert model.prompts[0] == "ops/db.md|Database > Failover|## Failover\n\nPromote the replica."
    assert " UTC " in model.prompts[1] and model.prompts[1].endswith("||The pager is {{ blue }}.")


async def test_a_warm_replica_sees_additions_and_removals(deployment, write, memory, ana, model):
    deployment.skill("advise", ADVISE.replace('"{% for', '"Read {% for'))
    deployment.configure(policies=[{"memory": ["runbooks"]}])
    write("db.md")
    await deployment.serve()
    model.script("One.", "Two.", "Three.")

    for change in (["list"], ["add", "runbooks", "db.md"], ["remove", "runbooks", "db.md"]):
        await memory(*change)
        await (await ana.start("advise replica")).ends("completed")

    assert ["Promote" in prompt for prompt in model.prompts] == [False, True, False]


async def test_an_ungranted_collection_is_refused_before_any_model_call(deployment, ana, model):
    deployment.skill("advise", ADVISE)
    deployment.skill("paid", ADVISE + "    pricing: {plan: one_time, credits: 5}\n")
    deployment.configure(policies=[{"skills": ["gate"], "memory": ["runbooks"]}])
    await deployment.serve()

    assert "No policy grants" in (await ana.ask("advise failover")).words
    assert model.requests == []
    info = (await ana.ask("info paid")).words
    assert "memory: runbooks" in info and "5 credits once" in info


async def test_only_those_listed_may_remember_and_a_redelivery_stores_once(
    deployment, cli, search, ana, bo, slack
):
    deployment.configure(policies=[{"memory": ["runbooks"], "remember": ["slack:U0ANA"]}])
    bot = await deployment.serve()
    event = ana.person.event(ana.person.write_mention("remember runbooks Drain the queue."))

    assert "Remembered" in (await ana.reply_to(slack.deliver(event))).words
    await ana.reply_to(slack.deliver(event, retry=1))
    assert "may not" in (await bo.ask("remember runbooks Drop the queue.")).words
    assert "may not" in (await ana.ask("remember payroll The queue.")).words
    assert "COLLECTION TEXT" in (await ana.ask("remember runbooks")).words
    await bot.stop()

    [note] = await search("queue")
    [entry] = json.loads((await cli("audit", "--json", "--person", "slack:U0ANA")).stdout)
    assert note["text"] == entry["detail"]["text"] == "Drain the queue."
    assert note["source"].startswith(entry["by"][0]["name"])
    assert "remembered" in (await cli("audit")).stdout


async def test_a_file_never_silently_replaces_another_of_its_name(write, memory, search):
    write("a/db.md")
    write("b/db.md", "Call the vendor.")

    assert "would both be" in await memory("add", "runbooks", "a/db.md", "b/db.md", code=2)
    assert await memory("add", "runbooks", "a/db.md") == "db.md: 2 passages\n"
    assert await memory("add", "runbooks", "a/db.md") == "db.md: unchanged\n"
    assert "--replace" in await memory("add", "runbooks", "b/db.md", code=2)
    assert await search("vendor") == []
    await memory("add", "runbooks", "b/db.md", "--replace")
    assert [p["text"] for p in await search("vendor replica")] == ["Call the vendor."]

    assert await memory("list") == "runbooks: 1 source\n"
    assert "--all" in await memory("remove", "runbooks", code=2)
    assert "no source" in await memory("remove", "runbooks", "other.md", code=2)
    await memory("remove", "runbooks", "--all")
    assert "no collection" in await memory("search", "runbooks", "vendor", code=2)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("bad.md", RUNBOOK.encode("utf-16"), "UTF-8"),
        ("bad.md", " \n", "empty"),
        ("bad.md", "x" * 1_000_001, "Split it"),
        ("bad.pdf", "%PDF", "not a .md"),
    ],
    ids=["utf-16", "empty", "large", "pdf"],
)
async def test_one_bad_file_is_named_and_nothing_is_added(write, memory, name, content, words):
    write("good.md")
    write(name, content)
    refusal = await memory("add", "runbooks", "good.md", name, code=2)
    assert name in refusal and words in refusal
    assert "no collections" in await memory("list")


async def test_a_query_is_only_words_and_a_windows_file_reads_the_same(write, memory, search):
    write("db.md", "\ufeff" + RUNBOOK.replace("\n", "\r\n"))
    write("tokyo.txt", "東京の障害")
    await memory("add", "runbooks", "db.md", "tokyo.txt")

    text = "## Backups\n\nNightly, in the café."
    expected = [{"heading": "Database > Backups", "text": text, "source": "db.md"}]
    assert await search('CAFE" NOT (heading:*') == expected
    assert [p["source"] for p in await search("障害")] == ["tokyo.txt"]
    assert await search("?!") == []
