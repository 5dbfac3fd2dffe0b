"""A person who is named by a hook, a schedule, an agent, or an answer to an ask."""

import pytest

from tests.acceptance.asking.test_asking import fill, told
from tests.fakes.slack import CHANNEL
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.clock import Clock
from tests.harness.hooks import SECRET, Sender, thread_of
from tests.harness.programs import mcp_over_http, token

cli = terminal.cli
SHOW = """
    name: Show
    inputs: [{name: owner, type: person}]
    steps: [{id: say, type: message, message: "Hello", notify: ["{{ inputs.owner }}"]}]
    output:
      summary: "{{ inputs.owner.name }} / {{ inputs.owner.email }}"
      data: "{{ inputs.owner }}"
"""
NOMINATE = """
    name: Nominate
    steps:
      - id: ask
        type: ask
        people: [bo, cy]
        to: dm
        message: Who leads?
        fields: [{name: lead, type: person}, {name: backup, type: person, required: false}]
        output: said
    output:
      summary: "{% for a in outputs.said.answers %}{{ a.fields.lead.email }}; {% endfor %}"
"""


@pytest.fixture
def team(deployment):
    del deployment.env["SKILLRELAY_MODEL"]
    return teamwork.Team(deployment)


async def test_a_hook_a_schedule_and_an_agent_name_a_person(team, deployment):
    ana, forged = team.ana.slack, {"id": "U0BO", "name": "The boss", "email": "boss@example.com"}
    deployment.skill("show", SHOW)
    common = {"skill": "show", "to": "ops"}
    daily = common | {"cron": "0 9 * * *", "owner": "ana"}
    deployment.configure(
        destinations={"ops": {"slack": CHANNEL}},
        notify_failures="ops",
        api_tokens=token("ci"),
        hooks={"ci": common | {"secret": SECRET, "inputs": {"owner": "{{ body.who }}"}}},
        schedules=[daily | {"inputs": {"owner": name}} for name in ("cy", "gone@example.com")],
    )
    clock = Clock(deployment, "2027-01-04T08:00Z")
    replica = await deployment.serve(role="web")
    async with clock.replica("worker"):
        sender = Sender(replica, "ci")
        for who in ("bo@example.com", forged):
            thread = await thread_of(ana, await sender.send({"who": who}))
            await thread.shows("Bo / bo@example.com")
        for who in ("sre", "requester", "gone@example.com", ["bo"], None):
            assert "owner" in str(await sender.send({"who": who}, status=422))

        async with mcp_over_http(replica) as agent:
            for who in ("slack:U0BO", forged):
                run = await agent.call_tool("show", {"owner": who})
                assert run.structured_content["data"]["email"] == "bo@example.com"
            assert (await agent.call_tool("show", {"owner": "sre"})).is_error

        clock.set("2027-01-04T09:00Z")
        said = lambda words: any(words in m.words for m in team.slack.visible(CHANNEL))  # noqa: E731
        await ana.until(lambda: said("Cy / cy@example.com"))
        await ana.until(lambda: said('did not start. The input "owner" must be one person'))


@pytest.mark.platforms("slack", "teams")
async def test_an_answer_names_a_person_on_either_platform_and_is_exported(team, deployment, cli):
    bo, cy = team.bo.slack, team.cy.teams
    deployment.skill("nominate", NOMINATE)
    replica = await team.serve()
    thread = await team.ana.slack.start("nominate")
    card = await told(bo, "Who leads?")
    await fill(bo, card, "Answer", {"lead": "U0DI", "backup": "U0CY"})
    assert "lead: Di" in (await told(bo, "Your answer")).words.replace("*", "")
    form = await fill(bo, card, "Change answer", {"lead": "U0ANA"})
    assert form.input("lead")["element"]["initial_user"] == "U0DI"

    await cy.person.dm("inbox")
    await cy.person.press(await told(cy, "Answer its question"), "Open")
    await fill(cy, await told(cy, "Who leads?"), "Answer", {"lead": team.di.teams.person.object_id})
    await thread.shows("ana@example.com; di@example.com;")

    await replica.stop()
    exported = await cli("export", thread.run_id)
    assert exported.exit_code == 0, exported.output
