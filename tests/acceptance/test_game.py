"""mind-reader, from the command to the summary."""

import re

from tests.fakes.slack import CHANNEL

GUESS_NOW = "I'm ready — guess now!"
ANSWERS = ["Yes", "No", "Sometimes / Not sure", GUESS_NOW]
VERDICTS = ["Yes! 🎉 You got it", "Nope — keep asking", "Stop here"]


def turn(number):
    return {"notes": f"notes-{number}", "question": f"Is it question-{number}?"}


def guess(animal):
    return {"guess": f"the {animal}", "why": "It all fits."}


async def play(chat, model):
    """A whole game on any surface, with the checks that hold on all of them."""
    model.script(*map(turn, [1, 2, 3, 4]), guess("otter"), turn(5), turn(6), guess("beaver"))
    thread = await chat.start("mind-reader")
    await thread.choose("an animal")
    for shown, offered, answer in [
        ("question-1", ANSWERS, "Yes"),
        ("question-2", ANSWERS, "No"),
        ("question-3", ANSWERS, "Sometimes / Not sure"),
        ("question-4", ANSWERS, GUESS_NOW),
        ("otter", VERDICTS, "Nope — keep asking"),
        ("question-5", ANSWERS, "Yes"),
        ("question-6", ANSWERS, GUESS_NOW),
        ("beaver", VERDICTS, "Yes! 🎉 You got it"),
    ]:
        assert (await thread.question(shown)).labels == offered
        await thread.choose(answer)
    await thread.shows("Thanks for playing")
    await thread.ends("completed")

    assert all("an animal" in prompt for prompt in model.prompts)
    assert all(len(request["messages"]) == 1 for request in model.requests)
    history = r"notes-\d|question-\d|(?<=answered: ).+|otter"
    assert [re.findall(history, prompt) for prompt in model.prompts] == [
        [],
        ["notes-1", "question-1", "Yes"],
        ["notes-2", "question-2", "No"],
        ["notes-3", "question-3", "Sometimes / Not sure"],
        ["notes-4"],
        ["notes-4", "question-4", "otter"],
        ["notes-5", "question-5", "Yes"],
        ["notes-6"],
    ]
    assert "notes-" not in thread.text
    assert re.findall(r"question-\d|otter|beaver|Thanks", thread.text) == [
        *("question-1", "question-2", "question-3", "question-4", "otter"),
        *("question-5", "question-6", "beaver", "Thanks"),
    ]
    return thread


async def test_a_whole_game_plays_against_a_real_process(deployment, ana, model, slack):
    process = await deployment.spawn()
    thread = await play(ana, model)

    await ana.until(lambda: not any(message.labels for message in slack.messages))
    *questions, _summary = thread.messages
    assert len(questions) == 9
    assert all(f"{ana.person.name} chose" in card.words for card in questions)
    assert [message.pings for message in thread.messages] == [{"@U0ANA"}] + [set()] * 9
    assert [m for m in slack.visible(CHANNEL) if not m.thread_ts] == [thread.run_card]
    assert "Thanks for playing" in thread.run_card.words
    assert ana.person.private == []
    assert await process.stop() == 0
    assert "Traceback" not in process.log


async def test_a_whole_game_plays_over_socket_mode(deployment, ana, model, slack):
    del deployment.env["SLACK_SIGNING_SECRET"]
    deployment.env |= slack.env(socket_mode=True)
    await deployment.serve()
    await play(ana, model)

    await slack.sockets.refresh()
    thread = await ana.run_from(ana.person.mention("note"))
    model.script("A draft.")
    await thread.fill({"topic": "a new connection"})
    await thread.question("A draft.")
    assert "mind-reader" in (await ana.ask("list")).words


async def test_a_whole_game_plays_with_each_click_sent_to_another_replica(deployment, ana, model):
    ana.alternate(await deployment.serve(), await deployment.serve())
    await play(ana, model)


async def test_stop_here_ends_the_game_with_no_summary(bot, ana, model):
    model.script(turn(1), guess("otter"))
    thread = await ana.start('mind-reader "an animal"')
    await thread.choose(GUESS_NOW)
    await thread.choose("Stop here")

    await thread.ends("aborted")
    assert "Thanks for playing" not in thread.text + thread.run_card.words
    assert len(model.requests) == 2
