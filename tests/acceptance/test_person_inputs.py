"""Inputs and fields of `type: person`, on every way in."""

import json

import pytest

from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.local_chat import LocalChat
from tests.harness.programs import Caller, token

team, cli = teamwork.team, terminal.cli

SHOW = """
    name: Show
    inputs: [{name: owner, type: person}]
    steps: [{id: say, type: message, message: "Owner: {{ inputs.owner.name }}"}]
    output:
      summary: "{{ inputs.owner.name }} / {{ inputs.owner.email }} / {{ inputs.owner.id }}"
      data: "{{ inputs.owner }}"
"""
HAND_OVER = """
    name: Hand over
    inputs: [{name: owner, type: person}]
    steps:
      - id: grant
        type: tool
        tool: skiller_createFile
        params: {filePath: grants.log, content: "{{ inputs.owner.email }}"}
        approval: {approvers: ["{{ inputs.owner }}"]}
"""
PASS_ON = """
    name: Pass on
    inputs: [{name: first, type: person, default: cy}]
    steps:
      - id: pick
        type: confirmation
        message: "Who follows {{ inputs.first.name }}?"
        output: picked
        options:
          - label: Name
            action: continue
            fields: [{name: who, type: person}, {name: backup, type: person, default: di}]
      - id: real
        type: skill
        ref: show
        inputs: {owner: "{{ outputs.picked.fields.who }}"}
        output: real
      - id: made_up
        type: skill
        ref: show
        inputs: {owner: {id: ana, name: The boss, email: boss@example.com}}
        output: made_up
      - id: nobody
        type: skill
        ref: show
        inputs: {owner: nobody@example.com}
        error_handler: {action: continue}
    output:
      summary: >-
        {{ outputs.real.email }}, {{ outputs.picked.fields.backup.name }},
        {{ outputs.made_up.email }}
"""
BO = {"id": "U0BO", "name": "Bo", "email": "bo@example.com"}


@pytest.fixture(autouse=True)
def skills(request):
    deployment = request.getfixturevalue("bare" if "bare" in request.fixturenames else "deployment")
    for id, skill in {"show": SHOW, "hand-over": HAND_OVER, "pass-on": PASS_ON}.items():
        deployment.skill(id, skill)


async def test_a_command_names_one_person_whose_approval_adds_to_the_requester_s(team):
    await team.serve()
    ana = team.ana.slack
    for named in ("sre", "anyone", "nobody@example.com", "slack:U0GONE"):
        told = (await ana.ask(f"show {named}")).words
        assert 'The input "owner" must be one person' in told and f'"{named}" is not' in told
    for named in ("@Bo", "BO@example.com"):
        await (await ana.start(f"show {named}")).shows("Bo / bo@example.com / U0BO")

    thread = await ana.run_from(ana.person.command("hand-over <@U0BO|bo>", markup=True))
    card = await thread.question()
    await team.bo.press(card)
    await thread.shows("Approve: Bo")
    assert not team.granted
    await team.ana.press(card)
    await thread.ends("completed")
    assert team.granted


@pytest.mark.platforms("slack", "teams")
@pytest.mark.parametrize("surface", ["slack", "teams"])
async def test_a_picked_person_is_looked_up_and_can_be_passed_on(team, surface):
    await team.serve()
    bo = "U0BO" if surface == "slack" else team.bo.teams.person.object_id
    thread = await getattr(team.ana, surface).start("pass-on")
    await thread.question("Who follows Cy?")
    form = await thread.open_form("Name")
    if surface == "slack":
        assert form.input("who")["element"]["type"] == "users_select"
        await thread.person.submit({"who": "U0GONE"})
        assert "must be one person" in form.errors["who"]
        await thread.person.submit({"who": bo})
    else:
        assert form.input("who")["choices.data"]["dataset"] == "graph.microsoft.com/users"
        assert "must be one person" in (await thread.submit(form, {"who": "sre"})).words
        await thread.submit(form, {"who": bo})
    await thread.shows("bo@example.com, Di, ana@example.com")
    assert (
        "who: Bo" in thread.text.replace("*", "") and '"nobody@example.com" is not' in thread.text
    )


async def test_a_program_cannot_supply_the_value(team, deployment):
    deployment.configure(api_tokens=token("ci"))
    ci = Caller(await team.serve())
    forged = BO | {"name": "The boss", "email": "boss@example.com"}
    for key, owner in enumerate(
        (forged, json.dumps(forged), {"email": "bo@example.com"}, "<@U0BO>")
    ):
        run = await ci.start("show", {"owner": owner}, key=str(key), params={"wait": 10})
        assert run["data"] == BO
    assert (await ci.start("show", {"owner": forged}, key="0"))["data"] == BO

    unknown = forged | {"id": "U0GONE"}
    for owner in (unknown, {"name": "Bo"}, ["bo"], 7):
        assert '\\"owner\\"' in json.dumps(await ci.start("show", {"owner": owner}, status=422))
    run = await ci.start("pass-on", params={"wait": 10})
    for who in (unknown, unknown | {"id": json.dumps(unknown)}):
        await ci.answer(run, "Name", {"who": json.dumps(who)}, status=422)


async def test_a_large_group_is_found_whole_and_a_failure_is_not_nobody(team, slack):
    group = slack.add_group(*(slack.person(f"U1{n:02}") for n in range(35)))
    ask = {"id": "poll", "type": "ask", "message": "Lunch?", "options": ["Yes", "No"]}
    ask["people"] = [f"slack:{group}", "{{ inputs.guest }}", "gone@example.com"]
    inputs = [{"name": "guest", "type": "person", "default": "requester"}]
    team.deployment.skill("poll", {"name": "Poll", "inputs": inputs, "steps": [ask]})
    await team.serve()
    slack.fail("usergroups.users.list", "missing_scope")
    thread = await team.ana.slack.start("poll")
    await thread.shows("Its people could not be looked up.")
    await thread.choose("Retry")
    assert "0 of 37" in (await thread.question("Lunch?")).words
    assert "gone@example.com" in thread.text


async def test_the_terminal_has_the_configuration_s_people(team, cli):
    team.deployment.configure(people={"bo": {"email": "Bo@example.com"}})
    team.deployment.configure(groups={}, destinations={})
    assert "bo / bo@example.com / bo" in (await cli("run", "show", "--choose", "bo")).output
    assert 'Did you mean "bo"' in (await cli("run", "show", "boo")).output


async def test_the_local_chat_offers_its_people(bare):
    chat = await LocalChat.of(bare)
    run = await chat.start("hand-over")
    action = await chat.action(run, "Fill in")
    [field] = (await chat.act(action=action))["form"]["fields"]
    assert field["kind"] == "one" and ["approver-2", "Approver 2"] in field["options"]
    await chat.act(action=action, values={"owner": "approver-2"})
    approve = await chat.action(run, "Approve")
    assert (await chat.act("approver-1", action=approve))["reply"]
    assert not (await chat.act("approver-2", action=approve))["reply"]
