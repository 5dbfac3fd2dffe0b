"""What a person types, pastes or mentions reaches the skill as they saw it."""

import pytest

from tests.fakes.slack import BOT_USER
from tests.fakes.slack.people import rich_text, section

SQL = "update t set note = 'plan'  where id=7"
BOT = {"type": "user", "user_id": BOT_USER}
on_teams = pytest.mark.platforms("teams")


@pytest.fixture(autouse=True)
async def replica(deployment, model):
    def echo(id, *inputs):
        message = "|".join(f"{{{{ inputs.{item['name']} }}}}" for item in inputs)
        step = {"id": "say", "type": "llm", "message": message}
        deployment.skill(id, {"name": id, "inputs": list(inputs), "steps": [step]})

    thread = {"name": "thread", "from": "thread"}
    echo("echo", {"name": "text"})
    echo("ticket", thread)
    echo("ask", {"name": "question"}, thread)
    approval = {"approvers": ["{{ inputs.boss }}"]}
    step = {"id": "ok", "type": "confirmation", "approval": approval}
    step["message"] = "{{ inputs.amount }} for {{ inputs.boss }}?"
    inputs = [{"name": "boss"}, {"name": "amount", "type": "number"}]
    deployment.skill("expense", {"name": "Expense", "inputs": inputs, "steps": [step]})
    model.script(*["Fine."] * 9)
    return await deployment.serve()


@pytest.fixture
def got(ana, model):
    async def inputs_of(action):
        before = len(model.prompts)
        await ana.run_from(action)
        return (await ana.until(lambda: model.prompts[before:]))[0]

    return inputs_of


async def test_slacks_formatting_is_no_part_of_a_command(ana, slack, got):
    def send(*parts, attachments=()):
        message = ana.person.write(f"<@{BOT_USER}> the flat text")
        message.blocks, message.attachments = [rich_text(*parts)], list(attachments)
        return slack.deliver(ana.person.event(message))

    def styled(text, style):
        return {"type": "text", "text": text, "style": {style: True}}

    assert await got(ana.person.command(f"echo {SQL}")) == SQL
    assert await got(ana.person.command(f"*echo* ```{SQL}```")) == SQL
    assert await got(send(section(BOT, " ", styled("echo", "bold"), " text=*a_b*"))) == "*a_b*"
    assert await got(send(section(BOT, " ", styled("echo text=one", "code")))) == "one"
    assert await got(send(section(BOT, " echo text=", styled("a b", "code")))) == "a b"
    assert await got(send(section(BOT, " echo\n"), section(SQL, kind="preformatted"))) == SQL
    assert await got(send(section(BOT), section(f"echo {SQL}", kind="preformatted"))) == SQL
    shared = [{"is_share": True, "author_name": "Bo", "text": "It broke"}]
    forwarded = await got(send(section(BOT, " echo"), attachments=shared))
    assert forwarded == "(forwarded from Bo)\n> It broke"
    told = await ana.reply_to(send(section(BOT, " echo this"), attachments=shared))
    assert "did not use the forwarded message" in told.words


async def test_stray_words_never_replace_the_thread(ana, got):
    root = ana.person.write("The disk is full").ts

    told = await ana.reply_to(ana.person.mention("ticket for this please", thread_ts=root))
    asked = await got(ana.person.mention("ask why is this failing?", thread_ts=root))

    assert "thread is read from the chat" in told.words
    assert asked.startswith("why is this failing?|") and "The disk is full" in asked
    assert await got(ana.person.mention('ticket thread="my own"', thread_ts=root)) == "my own"
    assert await got(ana.person.command("ticket with no thread")) == "with no thread"


@on_teams
async def test_teams_links_and_quoted_replies(ana, teams, got):
    rich = 'echo <a href="https://wiki.example/tides">Tide tables</a>'
    linked = ana.person.message("echo Tide tables", rich=rich)
    quoting = ana.person.message("echo text=x") | {"attachments": []}
    quoting["text"] = '<quoted messageId="1700000000009"/>' + quoting["text"]

    assert await got(teams.deliver(linked)) == "https://wiki.example/tides"
    assert await got(teams.deliver(quoting)) == "x"
    assert await got(ana.person.mention(f"echo {SQL}")) == SQL


async def only_they_approve(thread, asker, boss, shown):
    card = await thread.question(f"300 for {shown}?")
    assert "may" in (await asker.reply_to(asker.person.press(card, card.labels[0]))).words
    await boss.press(card, card.labels[0])
    await thread.ends("completed")


@pytest.mark.parametrize("is_slash", [True, False])
async def test_someone_mentioned_in_slack_can_be_the_approver(ana, slack, is_slash):
    boss = slack.person("U0BOSS", name="Bodhi Rao")
    if is_slash:
        typed = ana.person.command("expense <@U0BOSS|bodhi.r> 300", markup=True)
    else:
        typed = slack.deliver(
            ana.person.event(ana.person.write(f"<@{BOT_USER}> expense <@U0BOSS> 300"))
        )

    await only_they_approve(await ana.run_from(typed), ana, boss, "@Bodhi Rao (slack:U0BOSS)")


@on_teams
@pytest.mark.parametrize("text", ["@Bodhi Rao 300", "300 boss=@Bodhi Rao"])
async def test_someone_mentioned_in_teams_can_be_the_approver(ana, teams, text):
    boss = teams.person("Bodhi Rao")
    thread = await ana.run_from(teams.deliver(ana.person.message(f"expense {text}", naming=[boss])))

    await only_they_approve(thread, ana, boss, f"@Bodhi Rao (teams:{boss.object_id})")
