"""A server's skills follow their folders, without a request's having to look at them all."""

import asyncio
import shutil
import threading
from contextlib import aclosing

import pytest

from engine.refusal import Refused
from engine.skills import catalog, offered
from engine.skills.catalog import Catalog
from engine.skills.files import FolderFiles
from engine.skills.offered import FEW, Offered
from tests.harness.waiting import eventually
from tests.unit.skills.test_catalog import write_skill


@pytest.fixture
async def many(tmp_path, monkeypatch):
    monkeypatch.setattr(offered, "EVERY", 3600)
    for number in range(FEW + 1):
        write_skill(tmp_path / f"late/s{number}")
    async with aclosing(Offered(Catalog([tmp_path / "early", tmp_path / "late"]))) as skills:
        await skills.all()
        yield skills


async def names(skills):
    return {loaded.id: loaded.skill and loaded.skill.name for loaded in await skills.all()}


async def test_a_request_looks_only_at_the_skill_that_it_names(many, monkeypatch):
    looked, changed = [], FolderFiles.changed
    monkeypatch.setattr(
        FolderFiles, "changed", lambda files: looked.append(files.folder.name) or changed(files)
    )
    assert len(await many.all()) == FEW + 1
    assert await many.get("s7") is await many.get("s7")
    assert looked == ["s7", "s7"]


async def test_whoever_saves_one_of_many_skills_and_starts_it_gets_the_saved_one(many, tmp_path):
    late = tmp_path / "late"
    (late / "s1/p.md").write_text("Edited")
    assert (await many.get("s1")).steps[0].message == "Edited"

    (late / "s2/skill.yaml").write_text("name: Parent\nsteps: [{id: a, type: skill, ref: s3}]")
    write_skill(late / "s3", "Child")
    assert (await many.get("s2")).called["s3"].name == "Child"

    write_skill(late / "s4", "Renamed", "id: other\n")
    assert (await many.get("other")).name == "Renamed"

    write_skill(late / "s5", extra="onError: abort\n")
    with pytest.raises(Refused, match="onError"):
        await many.get("s5")
    write_skill(late / "s5", "Mended")
    assert (await many.get("s5")).name == "Mended"

    write_skill(tmp_path / "early/s6", "Overriding")
    assert (await many.get("s6")).name == "Overriding"

    (late / "added").mkdir()
    assert "added" not in await names(many)
    write_skill(late / "added", "Added")
    assert (await names(many))["added"] == "Added"

    shutil.rmtree(late / "s7")
    assert "s7" not in await names(many)


async def test_an_edit_to_a_skill_that_nobody_starts_is_listed_soon(many, tmp_path, monkeypatch):
    monkeypatch.setattr(offered, "EVERY", 0.01)
    with pytest.raises(Refused):
        await many.get("absent")
    write_skill(tmp_path / "late/s1", "Edited")

    async def is_listed():
        return (await names(many))["s1"] == "Edited"

    await eventually(is_listed)


async def test_with_few_skills_an_edit_is_listed_at_once(tmp_path):
    async with aclosing(Offered(Catalog([tmp_path]))) as skills:
        for name in ("First", "Second"):
            write_skill(tmp_path / "notes", name)
            assert await names(skills) == {"notes": name}


async def test_a_long_load_holds_up_only_the_skills_that_it_brings(many, tmp_path, monkeypatch):
    may_end, load = threading.Event(), catalog.load_files

    def slowly(files):
        assert files.folder.name != "slow" or may_end.wait(10)
        return load(files)

    monkeypatch.setattr(catalog, "load_files", slowly)
    monkeypatch.setattr(offered, "_PATIENCE", 0.01)
    write_skill(tmp_path / "early/slow", "Slow")
    write_skill(tmp_path / "late/s1", "Edited")
    slow = asyncio.create_task(many.get("slow"))

    assert "slow" not in await names(many)
    assert (await many.get("s1")).name == "Edited"
    assert not slow.done()
    may_end.set()
    assert (await slow).name == "Slow"
