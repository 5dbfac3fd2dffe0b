import shutil

import pytest

from engine.refusal import Refused
from engine.skills.catalog import Catalog
from engine.skills.discovery import find_skills


def write_skill(folder, name="Demo", extra=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "skill.yaml").write_text(
        f"name: {name}\n{extra}steps: [{{id: a, type: llm, file: p.md}}]\n"
    )
    (folder / "p.md").write_text("Hi")
    return folder


def test_the_first_folder_wins(tmp_path):
    write_skill(tmp_path / "mine/notes", "Mine")
    write_skill(tmp_path / "bundled/notes", "Bundled")
    catalog = Catalog([tmp_path / "absent", tmp_path / "mine", tmp_path / "bundled"])
    assert [loaded.skill.name for loaded in catalog.all()] == ["Mine"]


def test_a_broken_skill_is_listed_and_hides_no_other(tmp_path):
    write_skill(tmp_path / "mine/notes", extra="onError: abort\n")
    write_skill(tmp_path / "bundled/notes", "Bundled")
    catalog = Catalog([tmp_path / "mine", tmp_path / "bundled"])
    assert [loaded.skill is None for loaded in catalog.all()] == [True, False]
    assert catalog.get("notes").name == "Bundled"


def test_asking_for_a_broken_skill_by_its_id_gives_its_problems(tmp_path):
    write_skill(tmp_path / "folder", extra="id: notes\nonError: abort\n")
    with pytest.raises(Refused, match=r'\nfolder/skill.yaml:3: Unknown key "onError"'):
        Catalog([tmp_path]).get("notes")


def test_a_near_miss_gets_a_suggestion(tmp_path):
    write_skill(tmp_path / "notes")
    with pytest.raises(Refused, match='Did you mean "notes"'):
        Catalog([tmp_path]).get("Ntoes")


def test_a_copied_folder_with_the_same_id_is_reported(tmp_path):
    write_skill(tmp_path / "a", "First", "id: notes\n")
    write_skill(tmp_path / "b", "Second", "id: notes\n")
    first, second = Catalog([tmp_path]).all()
    assert first.skill.name == "First"
    assert 'already has the id "notes"' in second.problems[0].message


def test_edits_are_picked_up_and_an_unchanged_skill_is_not_loaded_again(tmp_path):
    catalog = Catalog([tmp_path])
    folder = write_skill(tmp_path / "notes")
    before = catalog.get("notes")
    assert catalog.get("notes") is before

    (folder / "p.md").unlink()
    with pytest.raises(Refused, match="does not exist"):
        catalog.get("notes")

    (folder / "p.md").write_text("Hello")
    after = catalog.get("notes")
    assert (before.steps[0].message, after.steps[0].message) == ("Hi", "Hello")
    assert after.digest != before.digest

    write_skill(folder, "Renamed")
    assert catalog.get("notes").name == "Renamed"

    shutil.rmtree(folder)
    assert catalog.all() == []


def test_skills_are_found_by_folder_by_manifest_and_by_parent(tmp_path):
    root = tmp_path / "skills"
    notes = write_skill(root / "notes")
    for ignored in (".hidden", "node_modules", "deeper/still"):
        write_skill(root / ignored)
    (root / "linked").symlink_to(write_skill(tmp_path / "elsewhere"))
    assert find_skills(notes) == find_skills(notes / "skill.yaml") == [notes]
    assert find_skills(root) == [root / "linked", notes]
    assert Catalog([root]).get("linked").id == "linked"


def test_a_manifest_named_yml_is_reported_with_the_remedy(tmp_path):
    folder = write_skill(tmp_path / "notes")
    (folder / "skill.yaml").rename(folder / "skill.yml")
    with pytest.raises(Refused, match=r"Rename skill\.yml to skill\.yaml"):
        Catalog([tmp_path]).get("notes")
