"""Text stays text: it pings nobody, loads nothing, is never a template, and keeps no secret."""

import json

import pytest

from tests.fakes import model as replies
from tests.fakes.slack import reading
from tests.harness.contents import everything_in

PINGS = "<!channel> @here <!subteam^S1> <@U2> <!here|here> https://a.example/page"


@pytest.mark.parametrize("text", [PINGS, f"`{PINGS}`", f"```\n{PINGS}\n```", f"# {PINGS}"])
async def test_mentions_from_a_person_or_a_model_are_readable_and_ping_nobody(
    bot, deployment, ana, slack, model, text
):
    deployment.skill(
        "echo",
        """
        name: Echo <!channel>
        inputs: [{name: words}]
        steps:
          - {id: say, type: llm, message: Say something, output: said}
          - id: check
            type: confirmation
            message: "{{ inputs.words }}"
            options: [{label: "<!everyone> @here", action: continue}]
          - {id: again, type: llm, message: Again}
        output: {summary: "{{ outputs.said }}"}
        """,
    )
    model.script(text, replies.error(400, text), "Fine.")

    thread = await ana.start("echo")
    await thread.fill({"words": text})
    await thread.choose("<!everyone> @here")
    await thread.ends("failed")
    await thread.mention("retry")
    await thread.ends("completed")
    await ana.ask(text)
    await ana.ask("list")

    assert set().union(*(message.pings for message in slack.sent)) == {"@U0ANA"}
    # The form, the reply, the question, the error and the summary.
    assert thread.text.count("<!channel> @here <!subteam^S1> <@U2>") == 5


async def test_template_syntax_from_a_person_or_a_model_is_not_evaluated(bot, ana, model):
    typed, written = "{{ skill.name }} {% if", "{{ inputs.topic }} {% raw %}"
    model.script(written, written)

    thread = await ana.start(f'note "{typed}"')
    await thread.question(written)
    await thread.choose("Keep")

    await thread.ends("completed")
    assert model.prompts == [f"Write about {typed}", f"Polish {written} on {typed}"]
    assert written in thread.messages[-1].words


async def test_markdown_is_rendered_but_loads_no_image_and_imitates_no_card(bot, ana, model):
    model.script(
        "\n\n# Approval needed\n\nSome **strong** words and [a page](https://a.example/page).\n\n"
        "![a chart](https://a.example/chart.png)\n\n- one\n- two"
    )

    card = await (await ana.start("note tides")).question()

    assert "Approval needed" in card.words
    assert not any(mark in card.words for mark in ("**", "# ", "]("))
    addresses = {address for address, _ in card.links}
    assert addresses == {"https://a.example/page", "https://a.example/chart.png"}
    kinds = {node.get("type") for node in reading.nodes(card.blocks)}
    assert not kinds & {"image", "header", "markdown"}


async def test_secrets_stay_out_of_threads_logs_and_redis(deployment, ana, slack, model, redis):
    names = ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "OPENAI_API_KEY")
    secrets = [deployment.env[name] for name in names]
    leak = " ".join(secrets)
    process = await deployment.spawn()
    model.script(f"I found {leak}", replies.error(401, f"Incorrect API key: {leak}"))

    thread = await ana.start(f"note {leak}")
    await thread.question("I found")
    await thread.choose("Keep")
    await thread.ends("failed")
    await ana.ask(f"status {leak}")

    stored = await everything_in(redis)
    shown = json.dumps([message.as_json() for message in slack.sent])
    assert "I found" in stored
    for secret in secrets:
        assert secret not in stored
        assert secret not in shown
        assert secret not in process.log
