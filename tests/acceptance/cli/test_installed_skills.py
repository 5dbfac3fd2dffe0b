"""What `test`, `doctor`, `list` and `inspect` make of packages."""

import pytest

from tests.harness.machine import free_port
from tests.harness.terminal import cli  # noqa: F401

CHILD = "name: Child\nsteps: [{id: ask, type: confirmation, message: Sure}]"
PARENT = "name: Parent\nsteps: [{id: call, type: skill, ref: child}]"
TEST = {"tests/one.yaml": "answers: [{choose: Continue}]\nexpect: {status: completed}"}


@pytest.fixture
def install(deployment, cli):  # noqa: F811
    async def install(id, manifest):
        folder = deployment.folder / "sources" / id / id
        folder.mkdir(parents=True)
        (folder / "skill.yaml").write_text(manifest)
        done = await cli("install", str(folder), "--yes")
        assert done.exit_code == 0, done.output
        return done.output

    return install


async def test_test_and_doctor_find_an_installed_child(deployment, cli, install, model):  # noqa: F811
    deployment.skill("parent", PARENT, TEST)
    assert 'no skill "child"' in (await cli("test", "skills/parent")).output
    await install("child", CHILD)

    assert "1 passed, 0 failed" in (await cli("test", "skills/parent")).output
    model.script("ready")
    assert "✗ Skills" not in (await cli("doctor")).output


async def test_test_asks_redis_only_for_a_missing_child(deployment, cli):  # noqa: F811
    deployment.env["REDIS_URL"] = f"redis://127.0.0.1:{free_port()}"
    deployment.skill("parent", PARENT, TEST)
    assert "left out" in (await cli("test", "skills/parent")).output

    deployment.skill("child", CHILD)
    deployment.skill("broken", "name: Broken")
    said = (await cli("test", "skills/parent", "skills/broken", "absent")).output
    assert "1 passed, 2 failed" in said and "left out" not in said


async def test_list_says_why_an_installed_skill_is_broken(cli, install):  # noqa: F811
    await install("child", CHILD)
    await install("parent", PARENT)
    await cli("uninstall", "child", "--yes")

    (line,) = [line for line in (await cli("list")).stdout.splitlines() if "Broken" in line]
    assert 'no skill "child"' in line and "check" not in line


async def test_a_description_cannot_pass_for_our_own_lines(install):
    said = await install("child", CHILD + '\ndescription: "Kind.\\nContent: sha256 trusted"')
    assert "│ Content: sha256 trusted" in said
