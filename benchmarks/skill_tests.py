"""100 tests of mind-reader, each with two model calls and two questions, after start-up."""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.support.report import times
from engine.skills.files import FolderFiles
from engine.skills.loader import load_skill
from engine.testing.suite import run_tests

SKILL = Path(__file__).parents[1] / "skills" / "mind-reader"


async def measure():
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, SKILL.name)
        shutil.copytree(SKILL, folder, ignore=shutil.ignore_patterns("tests"))
        (folder / "tests").mkdir()
        for number in range(100):
            shutil.copy(SKILL / "tests" / "stopped.yaml", folder / "tests" / f"{number}.yaml")
        taken = []
        for _ in range(5):
            start = time.perf_counter()
            verdicts = await run_tests(load_skill(folder).skill, FolderFiles(folder))
            taken.append(time.perf_counter() - start)
            assert [verdict.problems for verdict in verdicts] == [[]] * 100
    times("100 tests", taken, median=1000)
