"""The wheel, unpacked outside the checkout. Its dependencies are this environment's."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

CHECKOUT = Path(__file__).parents[3]
LAUNCH = """
from importlib.metadata import distribution
distribution("skillrelay").entry_points["skillrelay"].load()()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def skillrelay(installed, tmp_path):
    libraries = [installed, sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]

    def run(*arguments, launch=("-c", LAUNCH)):
        # -S skips the .pth file through which an editable install would supply what is missing.
        done = subprocess.run(
            [sys.executable, "-S", *launch, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, libraries))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("folder", ["skills", "manifests", "skillrelay", "bots", "state", "engine"])
def test_the_wheel_holds_every_file_of(folder, installed):
    def files(root):
        found = (path.relative_to(root) for path in (root / folder).rglob("[!.]*.*"))
        return {path for path in found if "__pycache__" not in path.parts}

    root = installed if folder == "skillrelay" else installed / "skillrelay" / "_app"
    assert {path for path in files(root) if "_app" not in path.parts} == files(CHECKOUT) != set()


def test_the_wheel_installs_one_top_level_name(installed):
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == [
        "skillrelay"
    ]


def test_it_runs_as_a_module_beside_files_named_like_its_packages(skillrelay, tmp_path, redis_url):
    for name in ("state", "engine", "bots"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('not ours')")
    (tmp_path / ".env").write_text(f"REDIS_URL={redis_url}")
    assert json.loads(skillrelay("runs", "--json", launch=("-m", "skillrelay"))) == []


def test_the_wheel_offers_the_bundled_skills_outside_the_checkout(skillrelay):
    listed = skillrelay("list")
    assert "mind-reader" in listed
    assert "greeter" in listed


def test_the_wheel_prints_the_slack_manifest_outside_the_checkout(skillrelay):
    manifest = yaml.safe_load(skillrelay("manifest", "slack"))
    assert manifest["features"]["slash_commands"][0]["command"] == "/skill"
