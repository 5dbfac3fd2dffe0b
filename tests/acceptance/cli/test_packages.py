"""Publishing, inspecting, installing and pinning skills."""

import asyncio
import json
import os
import shutil

import pytest

from engine.packages.sources import package_at
from engine.refusal import Refused
from engine.skills.catalog import Catalog
from state import keys
from state.packages import Packages
from tests.harness.programs import Caller, token
from tests.harness.terminal import cli, tty  # noqa: F401

PARENT = """
    name: Parent
    steps: [{id: call, type: skill, ref: greet@1.0.0, output: got}]
    output: {data: "{{ outputs.got }}"}
"""
WRITE = "{id: save, type: tool, tool: skiller_createFile, params: {filePath: a.md, content: hi}}"


@pytest.fixture
def source(deployment):
    """Writes the skill greet, outside the folders of skills."""

    def write(version, says=None, step="", more="", status="completed"):
        folder = deployment.folder / "source" / "greet"
        (folder / "tests").mkdir(parents=True, exist_ok=True)
        (folder / "skill.yaml").write_text(
            f"name: Greet\nversion: {version}\noutput: {{data: {says or 'v' + version}}}\n{more}\n"
            f"steps: [{{id: ask, type: confirmation, file: ask.md}}, {step}]"
        )
        (folder / "ask.md").write_text(f"Greet with {version}?")
        (folder / "CHANGELOG.md").write_text(f"## [{version}] - today\nKinder words.\n")
        (folder / "tests" / "one.yaml").write_text(
            f"answers: [{{choose: Continue}}]\nexpect: {{status: {status}}}"
        )
        return folder

    return write


@pytest.fixture
def says(cli):  # noqa: F811
    async def run(*words, code=0):
        result = await cli(*map(str, words))
        assert result.exit_code == code, result.output
        return result.output

    return run


async def test_a_pin_holds_on_a_replica_that_never_had_the_folder(deployment, source, says, ana):
    deployment.skill("parent", PARENT)
    deployment.configure(api_tokens=token("ci", ["parent", "greet"]))
    first, second = Caller(await deployment.serve()), Caller(await deployment.serve())
    for version in ("1.0.0", "2.0.0"):
        await says("publish", source(version))
        shutil.rmtree(deployment.folder / "source")
        await says("install", f"greet-{version}.zip", "--yes")

    thread = await ana.start("greet@1.0.0")
    await thread.question("Greet with 1.0.0?")
    for name, data in (("parent", "v1.0.0"), ("greet", "v2.0.0"), ("greet@1.0.0", "v1.0.0")):
        run = await first.start(name, key=name)
        assert (await second.start(name, key=name))["run_id"] == run["run_id"]
        assert (await second.answer(run, "Continue"))["data"] == data
    assert '"v1.0.0"' in await says("run", "greet@1.0.0", "--choose", "Continue", "--json")
    assert "Installed: greet@1.0.0, greet@2.0.0" in await says("list")

    waiting = await second.start("parent")
    assert "parent@1.0.0 pins greet@1.0.0" in await says("uninstall", "greet@1.0.0", code=2)
    await says("uninstall", "greet@1.0.0", "--yes")
    assert "2.0.0, not 1.0.0" in await says("run", "parent", code=2)
    assert "2.0.0, not 1.0.0" in (await ana.ask("parent")).text
    assert (await second.answer(waiting, "Continue"))["data"] == "v1.0.0"


async def test_publish_needs_passing_tests_and_a_changelog_entry(deployment, source, says):
    assert "one.yaml" in await says("publish", source("1.0.0", status="failed"), code=1)
    folder = source("1.0.0")
    (folder / "CHANGELOG.md").write_text("## 11.0.0\n## 1.0.0-beta\nNot yet 1.0.0\n")
    assert '"## 1.0.0"' in await says("publish", folder, code=1)
    assert not list(deployment.folder.glob("*.zip"))


async def test_a_package_is_reproducible_and_takes_no_stray_file(deployment, source, says):
    folder, file = source("1.0.0"), deployment.folder / "greet-1.0.0.zip"
    await says("publish", folder)
    before = file.read_bytes()
    file.unlink()
    for stray in (".env", "keys.txt", "tests/.secret.yaml"):
        (folder / stray).write_text("TOKEN=secret")
    changelog = folder / "CHANGELOG.md"
    changelog.write_bytes(b"\xef\xbb\xbf" + changelog.read_bytes().replace(b"\n", b"\r\n"))
    os.utime(folder / "skill.yaml", (10**9, 10**9))
    await says("publish", folder)
    assert file.read_bytes() == before
    assert "other content" in await says("publish", source("1.0.0", "changed"), code=1)


async def test_a_version_never_changes_even_after_an_uninstall(source, says):
    await says("install", source("1.0.0"), "--yes")
    assert "already installed" in await says("install", source("1.0.0"))
    assert "other content" in await says("install", source("1.0.0", "other"), "--yes", code=2)
    await says("uninstall", "greet")
    assert "other content" in await says("install", source("1.0.0", "other"), "--yes", code=2)
    assert "Installed greet@1.0.0" in await says("install", source("1.0.0"), "--yes")


async def test_of_simultaneous_installs_of_one_version_one_wins(source, redis):
    rivals = [package_at(str(source("1.0.0", f"rival{n}"))) for n in range(5)]
    catalog = Catalog([])
    packages = Packages(redis, catalog)
    outcomes = await asyncio.gather(*map(packages.install, rivals), return_exceptions=True)
    assert sum(isinstance(outcome, Refused) for outcome in outcomes) == 4
    await packages.refresh()
    assert catalog.get("greet").output.data == f"rival{outcomes.index(None)}"


async def test_a_package_in_a_newer_format_spoils_no_other_version(source, says, redis):
    for version in ("1.0.0", "2.0.0"):
        await says("install", source(version), "--yes")
    await redis.hset(keys.PACKAGES, "greet@2.0.0", json.dumps({"format": keys.FORMAT + 1}))
    assert "newer version of skillrelay" in await says("run", "greet", code=2)
    await says("run", "greet@1.0.0", "--choose", "Continue")


async def test_install_shows_what_is_added_and_inherited_and_asks(deployment, source, says):
    grant = {"tools": ["skiller_createFile"], "approval": "none"}
    deployment.configure(policies=[grant | {"skills": ["other"]}, grant | {"skills": ["gr*"]}])
    await says("install", source("1.0.0"), "--yes")
    price = "pricing: {plan: one_time, credits: 5}"
    shown = await says("install", source("1.1.0", step=WRITE, more=price), code=2)
    assert "Added since 1.0.0\n  + tools: skiller_createFile\n  The price changes" in shown
    assert "Policy 2: NO approval is needed for skiller_createFile" in shown
    assert "Policy 1" not in shown
    assert "1.1.0" not in await says("list")


async def test_install_asks_at_a_keyboard(source, says, tty):  # noqa: F811
    screen = tty("install", str(source("1.0.0")))
    await screen.answer("Install greet@1.0.0?", "y\n")
    assert await screen.exit_code() == 0
    assert "greet@1.0.0" in await says("list")


async def test_install_refuses_the_id_of_a_folder_skill(deployment, source, says):
    deployment.skill("greet", "name: Mine\nsteps: [{id: a, type: confirmation, message: Go?}]")
    assert 'has the id "greet"' in await says("install", source("1.0.0"), "--yes", code=2)


async def test_inspect_shows_everything_and_hides_nothing(source, says):
    missing = "{id: call, type: skill, ref: absent}"
    tell = "{id: tell, type: message, message: Done, to: ops, notify: sre}"
    price = "pricing: {plan: one_time, credits: 5}"
    folder = source("1.0.0", step=f"{WRITE}, {missing}, {tell}", more=price)
    (folder / "ask.md").write_text("Go?\x1b[2J\U000e0041\nWrites\n  None.")
    shown = await says("inspect", folder)
    for words in (
        "│ name: Greet",
        "│ Go?\\x1b[2J\\U000e0041\n  │ Writes",
        "│ Kinder words.",
        "tools: skiller_createFile\n  skills: absent",
        '"save" can write with skiller_createFile, which needs the approval of the requester',
        "Messages\n  It posts in ops.\n  It mentions sre.",
        "greet: 5 credits once",
        'There is no skill "absent"',
    ):
        assert words in shown
    assert 'no skill "absent"' in await says("install", folder, "--yes", code=2)


def markdown(folder, body="Sort.", keys=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\ndescription: Sorts bugs.\n{keys}---\n{body}")
    return folder


async def test_the_bare_id_of_a_skill_md_means_the_one_installed_last(tmp_path, says, redis):
    replica = Packages(redis, Catalog([]))

    async def meant():
        """On a replica that was running, and on one that starts now."""
        both = (replica, Packages(redis, Catalog([])))
        [body] = {(await each.refresh()).get("triage").steps[0].instructions for each in both}
        return body

    folder = tmp_path / "triage"
    for body in ("One.", "Two.", "Three.", "One."):
        assert "Installed triage@0.0.0-" in await says("install", markdown(folder, body), "--yes")
        assert await meant() == body
    assert "already installed" in await says("install", folder)
    await says("uninstall", package_at(str(folder)).ref)
    assert await meant() == "Three."
    numbered = markdown(folder, "Four.", "metadata: {version: 1.2}\n")
    assert "Installed triage@1.2.0" in await says("install", numbered, "--yes")
    assert await meant() == "Four."
    markdown(folder, "Five.", "version: 1.2\n")
    assert 'Raise "version" in SKILL.md' in await says("install", folder, "--yes", code=2)


async def test_of_many_skills_all_that_can_be_are_installed(deployment, tmp_path, says):
    deployment.configure(assistant={"tools": ["skiller_createFile"]})
    root = tmp_path / "repository"
    for place in ("a/skills/triage", "b/skills/greeter", ".claude/skills/standup"):
        markdown(root / place)
    markdown(root / "c/skills/triage", "Another.")
    (markdown(root / "b/skills/blank") / "SKILL.md").write_text("No frontmatter")
    (root / "a/skills/triage/logo.png").write_bytes(b"\x89PNG")
    (root / "a/skills/triage/guide.md").write_text("Crashes come first.")
    assert 'Did you mean "triage"' in await says("install", root, "--skill", "triag", code=2)
    assert "triage" not in await says("inspect", root, "--skill", "standup")

    shown = await says("install", root, "--yes", code=1)
    for words in (
        "guide.md:\n  │ Crashes come first.",
        "Binary files are left out: logo.png",
        "skiller_createFile, which needs the approval of the requester",
        'a/skills/triage already has the id "triage"',
        "blank/SKILL.md:1: The file has no frontmatter",
        'greeter: A skill.yaml skill has the id "greeter"',
    ):
        assert words in shown
    installed = (await says("list")).partition("Installed: ")[2].split(", ")
    assert [ref.partition("@")[0] for ref in installed] == ["standup", "triage"]


async def test_many_skills_are_shown_without_their_texts(deployment, tmp_path, says):
    deployment.configure(
        assistant={"tools": ["skiller_createFile"]},
        policies=[{"skills": ["s3"], "approval": "none"}],
    )
    for number in range(6):
        markdown(tmp_path / "many" / f"s{number}", "A long body.")
    for command in (["inspect"], ["install", "--yes"]):
        shown = await says(*command, tmp_path / "many")
        assert "A long body" not in shown and "texts of these 6 skills are not shown" in shown
        assert shown.count("Sorts bugs.") == shown.count("write with skiller_createFile") == 6
    assert '"s3" inherits: Policy 1: NO approval' in shown
    assert "A long body" in await says("inspect", tmp_path / "many", "--skill", "s3")


async def test_a_test_with_an_attachment_does_not_stop_publish(deployment, says):
    (tests := markdown(deployment.folder / "greet") / "tests").mkdir()
    (tests / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (tests / "a.yaml").write_text("messages: [{says: Hi, attachments: [shot.png], replies: [Ho]}]")
    assert "Tests passed: 1." in await says("publish", tests.parent)


async def test_a_skill_md_is_published_as_it_is_and_yields_its_id(deployment, source, says):
    folder = markdown(deployment.folder / "skills" / "greet")
    (folder / "run.sh").write_text("echo hi")
    (folder / ".env").write_text("TOKEN=secret")
    assert "Scripts are never run" in await says("check", folder)
    assert "with SKILL.md, run.sh." in await says("publish", folder)
    [file] = deployment.folder.glob("greet-0.0.0-*.zip")
    assert package_at(str(file)) == package_at(str(folder))
    assert "takes the place of the SKILL.md" in await says("install", source("1.0.0"), "--yes")
    assert '"v1.0.0"' in await says("run", "greet", "--choose", "Continue", "--json")


async def test_what_format_1_installed_still_goes_by_its_versions(says, redis):
    """It kept no order of installing, and a prompt may be called SKILL.md."""
    for version in ("1.10.0", "1.9.0"):
        steps = "steps: [{id: ask, type: confirmation, file: SKILL.md}]"
        manifest = f"name: Greet\nversion: {version}\noutput: {{data: v{version}}}\n{steps}"
        stored = {"format": 1, "texts": {"skill.yaml": manifest, "SKILL.md": "Go?"}}
        await redis.hset(keys.PACKAGES, f"greet@{version}", json.dumps(stored))
        await redis.hset(keys.PACKAGE_DIGESTS, f"greet@{version}", version)
    await redis.set(keys.PACKAGES_CHANGED, "earlier")
    assert '"v1.10.0"' in await says("run", "greet", "--choose", "Continue", "--json")
