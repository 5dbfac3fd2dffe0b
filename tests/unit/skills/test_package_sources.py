"""What a package may hold, where it may come from, and which version an id means."""

import stat
import subprocess
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from engine.packages.package import Package
from engine.packages.sources import package_at, packages_at
from engine.refusal import Refused
from engine.skills.catalog import Catalog

MANIFEST = "name: Greet\nsteps: [{id: ask, type: confirmation, file: ask.md}]\n"


def write(folder, manifest=MANIFEST):
    folder.mkdir(parents=True)
    (folder / "skill.yaml").write_text(manifest)
    (folder / "ask.md").write_text("Go?")
    return folder


def entry(name, **facts):
    info = ZipInfo(name)
    for fact, value in facts.items():
        setattr(info, fact, value)
    return info


@pytest.mark.parametrize(
    ("names", "size", "reason"),
    [
        (["greet/../../x"], 1, "lead out"),
        (["/x"], 1, "lead out"),
        (["greet\\..\\x"], 1, "lead out"),
        ([entry("greet/x", external_attr=stat.S_IFLNK << 16)], 1, "is a link"),
        ([entry("greet/x", compress_type=ZIP_BZIP2)], 1, "compressed in a way"),
        (["greet/bomb"], 6_000_000, "too large"),
        ([f"greet/{n}" for n in range(500)], 1, "too large"),
        (["greet/README.md"], 1_000_001, "is over"),
        (["other/skill.yaml"], 1, "one folder"),
    ],
)
def test_an_unsafe_archive_is_refused(tmp_path, names, size, reason):
    file = tmp_path / "greet.zip"
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("greet/skill.yaml", MANIFEST)
        archive.writestr("greet/ask.md", "Go?")
    assert package_at(str(file)).ref == "greet@1.0.0"
    with ZipFile(file, "a", ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "a" * size)
    with pytest.raises(Refused, match=reason):
        package_at(str(file))


def test_what_is_no_package_is_refused(tmp_path):
    (tmp_path / "a.zip").write_text("PK, but no more")
    with pytest.raises(Refused, match="not a package"):
        package_at(str(tmp_path / "a.zip"))
    for source in ("--version", "ssh://-V", "ext::true"):
        with pytest.raises(Refused, match="There is no skill at"):
            package_at(source)


@pytest.mark.parametrize(("file", "reason"), [(".env", "dot-file"), ("link.md", "is a link")])
def test_a_step_cannot_bring_a_secret_along(tmp_path, file, reason):
    folder = write(tmp_path / "greet", MANIFEST.replace("ask.md", file))
    (folder / ".env").write_text("TOKEN=secret")
    (folder / "link.md").symlink_to(".env")
    with pytest.raises(Refused, match=reason):
        package_at(str(folder))


def test_a_git_url_gives_what_its_folder_would(tmp_path):
    def git(*words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *who, *words], cwd=root, check=True, capture_output=True)

    root = write(tmp_path / "top")
    inner = write(root / "skills" / "greet")
    (write(root / "linked") / "README.md").symlink_to("ask.md")
    for name in ("sort", "rank"):
        (folder := root / "plugins" / name / "skills" / name / "deep").mkdir(parents=True)
        (folder.parent / "SKILL.md").write_bytes(b"---\r\ndescription: Sorts.\r\n---\r\nGo")
        (folder / "guide.md").write_text("Crashes come first.")
        (folder / "film.mp4").write_bytes(bytes(2_000_000))
        (folder / "link.md").symlink_to("guide.md")
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    git("tag", "v1")
    tagged = package_at(str(inner))
    (inner / "ask.md").write_text("Later?")
    git("commit", "-am", "Second")
    url = root.as_uri()
    assert package_at(url) == package_at(str(root))
    assert package_at(f"{url}#v1:skills/greet") == tagged
    assert package_at(f"{url}#:skills/greet").texts["ask.md"] == "Later?"
    many = packages_at(f"{url}#:plugins")
    assert many == packages_at(str(root / "plugins")) and not many.faults
    assert [(p.id, sorted(p.texts), len(p.left_out)) for p in many.packages] == [
        (name, ["SKILL.md", "deep/guide.md"], 2) for name in ("rank", "sort")
    ]
    for place, reason in (("#:linked", "is a link"), ("#:no", "no skill.yaml"), ("#--x", "--x")):
        with pytest.raises(Refused, match=reason):
            package_at(url + place)


def test_an_id_means_a_folder_then_the_highest_release_then_the_bundled_skill(tmp_path):
    write(tmp_path / "bundled" / "greet", f"{MANIFEST}version: 0.1.0")
    catalog = Catalog([tmp_path / "own"], tmp_path / "bundled")
    assert catalog.get("greet").version == "0.1.0"
    packages = [
        Package("greet", version, {"skill.yaml": f"{MANIFEST}version: {version}", "ask.md": "Go?"})
        for version in ("1.9.0", "1.10.0", "2.0.0-beta.1")
    ]
    catalog.set_installed({package.ref: package.loaded for package in packages})
    assert catalog.get("greet").version == "1.10.0"
    write(tmp_path / "own" / "greet", f"{MANIFEST}version: 0.5.0")
    assert catalog.get("greet").version == "0.5.0"
    for version in ("0.1.0", "0.5.0", "1.9.0", "2.0.0-beta.1"):
        assert catalog.get(f"greet@{version}").version == version
