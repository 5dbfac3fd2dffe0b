"""Approvals while people, rules and files change around them."""

import pytest

from tests.fakes.rest import FakeRest
from tests.harness import team as teamwork

team = teamwork.team
on_both = pytest.mark.platforms("slack", "teams")


@pytest.mark.parametrize("how", ["left the group", "deactivated"])
async def test_the_vote_of_someone_who_has_left_does_not_count(team, slack, how):
    people = [member.slack.person for member in (team.bo, team.cy, team.di)]
    group = slack.add_group(*people)
    team.needs(approvers=[f"slack:{group}"], quorum=2)
    await team.serve()
    thread = await team.ana.slack.start("grant")
    card = await thread.question()
    await team.bo.press(card)
    if how == "deactivated":
        slack.deactivated.add(people[0].id)
    else:
        slack.groups[group].remove(people[0].id)
    await team.cy.press(card)

    await thread.shows("The vote of Bo no longer counts")
    again = await thread.question("Approve: Cy")
    assert not team.granted
    await team.di.press(again)
    await thread.ends("completed")
    await thread.shows("Approved by Cy and Di")


@on_both
async def test_new_rules_reach_waiting_runs_without_a_click(team, deployment):
    team.needs(approvers=["sre"], quorum=2)
    bot = await team.serve()
    thread = await team.ana.slack.start("grant")
    await thread.question()
    await bot.stop()

    team.needs(approvers=["di"], to="board")
    bot = await deployment.serve()
    await team.on_board()
    await thread.shows("The rules have changed")
    assert "Grant" in (await team.di.slack.ask("inbox")).words
    assert "Nothing waits" in (await team.bo.slack.ask("inbox")).words
    await bot.stop()

    team.needs(approvers=["di"], quorum=2)
    await deployment.serve()
    await thread.ends("failed")
    await thread.shows("quorum cannot be reached")


async def test_a_question_that_an_old_replica_asks_is_brought_under_the_new_rules(team, deployment):
    team.needs(approvers=["bo"])
    put = {"id": "put", "type": "tool", "tool": "skiller_createFile", "params": teamwork.GRANT}
    ask = {"id": "ask", "type": "confirmation", "message": "Sure?"}
    deployment.skill("grant", {"name": "Grant", "steps": [ask, put]})
    old = await team.serve()
    deployment.configure(policies=[{"tools": ["skiller_*"], "approval": {"approvers": ["cy"]}}])
    await deployment.serve()
    team.ana.slack.alternate(old)
    thread = await team.ana.slack.start("grant")
    await thread.choose("Continue")
    await thread.question("needs @U0CY")
    await thread.shows("The rules have changed")


@on_both
@pytest.mark.parametrize(("status", "told"), [(200, "deploy is done"), (500, "deploy failed")])
async def test_every_copy_of_the_card_learns_how_the_write_went(team, deployment, status, told):
    step = {"id": "go", "type": "tool", "tool": "deploy"}
    deployment.skill("go", {"name": "Go", "steps": [step | {"approval": {"to": "dm"}}]})
    async with FakeRest() as rest:
        rest.answer(status, "Said.")
        deployment.configure(
            http_tools={"deploy": rest.tool("POST", "/deploy")},
            policies=[{"approval": {"approvers": ["bo"], "to": "board"}}],
        )
        await team.serve()
        thread = await team.ana.slack.start("go")
        await team.bo.press(await team.on_board())
        await team.ana.press(await thread.question())

        def under_cards():
            in_teams = [m for m in team.teams.messages if told in m.words]
            in_slack = [m for m in team.slack.messages if told in m.words and m.channel[0] == "D"]
            return len(in_slack) == 2 and in_teams and (in_slack, in_teams)

        in_slack, (in_teams,) = await team.ana.slack.until(under_cards)
    assert all(message.thread_ts for message in in_slack)
    assert in_teams.conversation.startswith(f"{team.board};messageid=")


@pytest.mark.parametrize(
    "typed",
    [
        "#createFile filePath=hr.md content=x",
        "#replaceInFile filePath=hr.md search=Salary replace=x",
        "#replaceInFile filePath=hr.md search=absent replace=x",
    ],
)
async def test_a_typed_call_shows_a_files_content_only_to_admins(team, deployment, slack, typed):
    file = deployment.folder / "workspace" / "hr.md"
    file.parent.mkdir()
    file.write_text("Salary: confidential\n")
    deployment.configure(admins=[f"slack:{slack.add_group(team.di.slack.person)}"])
    await team.serve()

    thread = await team.ana.slack.start(typed)
    await thread.question("its old content is not shown")
    await thread.choose("Approve")
    await thread.ends("failed" if "absent" in typed else "completed")
    assert "confidential" not in thread.text
    assert not any(b"confidential" in upload.content for upload in slack.uploads.values())

    file.write_text("Salary: confidential\n")
    admins = await team.di.slack.start("#createFile filePath=hr.md content=x")
    await admins.question("-Salary: confidential")


async def test_an_admin_ends_a_run_by_force_and_is_told_what_is_left(team, deployment):
    ask = {"id": "ask", "type": "confirmation", "message": "Sure?"}
    hold = {"id": "hold", "type": "wait", "for": "30d", "always": True}
    deployment.skill("stuck", {"name": "Stuck", "steps": [ask, hold]})
    deployment.configure(admins=["di"])
    await team.serve()
    thread = await team.ana.slack.start("stuck")
    await thread.question()
    assert (
        "ends once it has cleaned up" in (await team.ana.slack.ask(f"cancel {thread.run_id}")).words
    )
    assert "Only admins" in (await team.ana.slack.ask(f"cancel {thread.run_id} force")).words
    assert "left undone: hold" in (await team.di.slack.ask(f"cancel {thread.run_id} force")).words
    await thread.ends("cancelled")
