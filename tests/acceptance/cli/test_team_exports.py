"""A real run with a person, a key, parallel items, an ask and messages, exported as a test."""

import pytest
import yaml

from tests.acceptance.cli.test_skill_tests import replays_until_changed
from tests.harness import team as teamwork
from tests.harness import terminal

cli, team = terminal.cli, teamwork.team
PARTY = """
    name: Party
    inputs: [{name: host, type: person}]
    concurrency: {key: "party-{{ inputs.host.email }}"}
    steps:
      - {id: ideas, type: llm, message: "Name {{ item }}", for_each: [a, b, c], parallel: 3}
      - id: cards
        type: tool
        tool: skiller_createFile
        for_each: [a, b, c]
        parallel: 2
        params: {filePath: "{{ item }}.txt", content: Come}
        approval: {each: true}
      - id: food
        type: ask
        people: ["{{ inputs.host }}", requester, far@example.com]
        message: Food?
        options: [Pizza, Sushi]
        output: food
      - id: tell
        type: message
        message: "Eating:{% for a in food.answers %} {{a.by.id}}={{a.selectedOption}}{% endfor %}"
        notify: ["{{ inputs.host }}"]
        attach: {name: missing.txt, content: "{{ food.missing[0].name }}"}
      - {id: gate, type: fail, message: "{{ food.missing[0].name }} is missing."}
"""


@pytest.mark.platforms("slack", "teams")
async def test_it_replays_until_a_message_changes(team, deployment, cli, model):
    deployment.skill("party", PARTY)
    bot, ana = await team.serve(), team.ana.slack
    model.script("One", "Two", "Three")
    thread = await ana.start("party host=bo")
    [ticks] = (await thread.open_form("Choose")).inputs
    labels = [option["text"]["text"] for option in ticks["element"]["options"]]
    await ana.person.submit({ticks["block_id"]: labels[::2]})
    card = await thread.question("Food?")
    for member, label in ((team.bo, "Pizza"), (team.bo, "Sushi"), (team.ana, "Pizza")):
        await member.press(card, label)
    await thread.ends("failed")
    await bot.stop()

    test = yaml.safe_load((await cli("export", thread.run_id)).stdout)
    assert (test["inputs"], test["answers"][0]["calls"]) == ({"host": "bo"}, [1, 3])
    assert test["expect"]["key"] == "party-bo@example.com"
    assert test["expect"]["error"] == "far@example.com is missing."
    told = "Eating: U0BO=Sushi U0ANA=Pizza"
    assert test["expect"]["posted"] == [
        {"message": told, "notify": ["bo"], "attach": "missing.txt"}
    ]
    folder = deployment.folder / "skills" / "party"
    said = await replays_until_changed(cli, folder, thread.run_id, "Eating", "Having")
    assert '"posted" differs' in said
