"""The bundled skills that a team shares, played in Slack."""

from tests.harness.chats.slack import SlackChat


def written(deployment):
    return [file.read_text() for file in (deployment.folder / "workspace").rglob("*.md")]


async def test_access_is_recorded_after_two_approvers_other_than_oneself(deployment, ana, bo):
    cy = SlackChat(ana.slack.person("U0CY"))
    approvers = [f"slack:{chat.person.id}" for chat in (ana, bo, cy)]
    deployment.configure(groups={"access-approvers": approvers})
    revoking = {"tools": ["skiller_replaceInFile"], "skills": ["access-request"]}
    deployment.configure(policies=[revoking | {"approval": "none"}])
    await deployment.serve()
    thread = await ana.start("access-request")
    await thread.fill({"system": "Billing DB", "reason": "To trace a refund"})
    card = await thread.question("To trace a refund")
    assert card.words.startswith("Grant read access to Billing-DB for 1 day?")

    await ana.reply_to(ana.person.press(card, "Approve"))
    await bo.person.press(card, "Approve")
    await thread.question(bo.person.id)
    assert written(deployment) == []
    await cy.person.press(card, "Approve")

    await ana.until(lambda: "until" in thread.run_card.words and written(deployment))
    [record] = written(deployment)
    assert record.startswith("# Access to Billing DB\n") and "- Level: read\n" in record
    assert ana.person.id in record and thread.run_id in record
    await thread.shows(f"Approved by {bo.person.name} and {cy.person.name}")

    await ana.person.press(thread.run_card, "Cancel")
    await thread.ends("cancelled")
    assert written(deployment) == [record.replace("Status: granted", "Status: revoked")]


async def test_a_thread_is_redrafted_until_one_approve_writes_it(deployment, ana, bo, model):
    model.script("# First draft", "# Second draft")
    await deployment.serve()
    alert = bo.person.write("The disk filled at 03:10")
    thread = await ana.run_from(ana.person.mention("postmortem Outage", ana.channel, alert.ts))

    await bo.person.press(await thread.question("First draft"), "Revise")
    await bo.until(lambda: bo.person.modal)
    await bo.person.submit({"reason": "Name the pager gap"})
    card = await thread.question("Second draft")
    assert written(deployment) == []
    await ana.person.press(card, "Approve")

    await thread.ends("completed")
    assert written(deployment) == ["# Second draft\n"]
    first, second = map(str, model.requests)
    assert "The disk filled at 03:10" in first and "last_draft" not in first
    assert "# First draft" in second and "Name the pager gap" in second
