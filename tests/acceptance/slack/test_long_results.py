"""A long table in a summary."""

import pytest

ROWS = [f"| {n} | {'x' * (1 if n < 300 else 95)} | **ok** |" for n in range(400)]
REPORT = "\n".join(["**This week**", "", "| id | note | state |", "|---|---|---|", *ROWS])


@pytest.fixture
async def report(deployment, slack):
    slack.rate_limits = False
    step = {"id": "ask", "type": "confirmation", "message": "Sure?", "when": "totalSteps == 0"}
    deployment.skill("report", {"name": "Report", "steps": [step], "output": {"summary": REPORT}})
    await deployment.serve()


async def test_it_is_its_first_rows_and_a_file_and_the_run_card_has_no_markup(report, ana, slack):
    thread = await ana.start("report")
    await thread.shows("Report · Completed")
    await thread.ends("completed")
    assert [upload.content.decode() for upload in slack.uploads.values()] == [REPORT]
    assert len(thread.messages) == 3 and "\n0 | x | ok" in thread.text
    assert "This week\nA table of 400 rows" in thread.run_card.words


async def test_without_uploads_every_row_is_posted_in_one_layout(report, ana, slack):
    slack.scopes -= {"files:write"}
    thread = await ana.start("report")
    await thread.shows("Report · Completed")
    assert thread.text.count(" | ok") == 400 and "only the beginning" not in thread.text
    assert all("files:write" in breach for breach in slack.breaches)
    slack.breaches.clear()
