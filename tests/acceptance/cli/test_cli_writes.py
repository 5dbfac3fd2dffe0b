"""Approving and editing decision-log's write in the terminal, and the audit log that it leaves."""

import json
import sys

import pytest

from tests.harness import terminal

cli, tty = terminal.cli, terminal.tty

START = ("run", "decision-log", "Use Redis", "It is durable.")


def choosing(*labels):
    return [word for label in labels for word in ("--choose", label)]


def written(deployment):
    files = (deployment.folder / "workspace" / "decisions").glob("*")
    return {file.name: file.read_bytes().decode() for file in files}


@pytest.mark.parametrize(
    ("title", "ending"),
    [
        ("Use Redis!", "-use-redis.md"),
        ("../../etc/passwd", "-etc-passwd.md"),
        ("Решение: да\n決定", "-решение-да-決定.md"),
        ("हिन्दी ❤️ निर्णय", "-हिन्दी-निर्णय.md"),
        ("🎉", "-decision.md"),
        ("𠮷" * 300, "-" + "𠮷" * 40 + ".md"),
    ],
    ids=["plain", "path", "scripts", "marks", "emoji", "long"],
)
async def test_any_title_names_a_file_with_no_model(cli, deployment, title, ending):
    deployment.env = {"REDIS_URL": deployment.env["REDIS_URL"]}
    done = await cli("run", "decision-log", title, "Because.", *choosing("Approve"))
    assert done.exit_code == 0, done.output
    [(name, content)] = written(deployment).items()
    assert name.endswith(ending)
    assert content.startswith(f"# {' '.join(title.split())}\n") and content.endswith("Because.\n")
    assert all(f"\n{line}\n" in done.stdout for line in content.splitlines())


@pytest.mark.parametrize(
    ("typed", "content"),
    [("content=  it's a=b \\ \n\n", "  it's a=b \\ \n\n"), ('content="a b"', "a b")],
)
async def test_a_scripted_edit_is_written_exactly(cli, deployment, typed, content):
    done = await cli(*START, *choosing("Edit", typed))
    assert done.exit_code == 0, done.output
    assert list(written(deployment).values()) == [content]


@pytest.mark.parametrize("editor", [True, False])
async def test_an_edit_is_made_in_the_editor_or_retyped(tty, deployment, editor):
    script = "import sys; open(sys.argv[1], 'w').write('  one \\n\\ncancel\\n')"
    deployment.env["EDITOR"] = f'{sys.executable} -c "{script}"' if editor else ""
    screen = tty(*START)
    await screen.answer("\nIt is durable.", "edit\n")
    if not editor:
        await screen.answer("Enter keeps content", "  one \n\ncancel\n.\n")
    await screen.answer("Save and approve", "\n")
    await screen.shows("whole label")
    assert not written(deployment)
    screen.press("1\n")
    assert await screen.exit_code() == 0
    assert list(written(deployment).values()) == ["  one \n\ncancel\n"]


async def test_the_audit_log_is_filtered_and_cannot_steer_the_terminal(cli):
    async def audit(*filters):
        return json.loads((await cli("audit", "--json", *filters)).stdout)

    assert await audit() == []
    sly = "a\x1b[2J\x9b\u202e\u200b\nb"
    await cli(*START, *choosing("Reject"))
    done = await cli("run", "decision-log", "Sly", sly, "--json", *choosing("Approve"))
    run = json.loads(done.stdout)["run_id"]

    [approved] = await audit("--what", "approved", "--tool", "skiller_*", "--since", "1h")
    assert approved["run_id"] == run and sly in approved["detail"]["arguments"]["content"]
    assert approved in await audit("--person", "terminal:local", "--skill", "decision-log")
    assert {entry["run_id"] for entry in await audit("--run", run)} == {run}
    for option in ("--person", "--skill", "--tool"):
        assert await audit(option, "other") == []
    assert await audit("--since", "0.001s") == []
    assert (await cli("audit", "--since", "yesterday")).exit_code == 2

    lines = (await cli("audit")).stdout.split("\n")[:-1]
    assert len(lines) == len(await audit()) and all(line.isprintable() for line in lines)
