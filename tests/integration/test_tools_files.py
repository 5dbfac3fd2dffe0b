import asyncio
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.tools.diff import unified
from engine.tools.toolbox import Toolbox
from engine.tools.types import Outdated, ToolError
from engine.tools.workspace import MAX_BYTES, Workspace


@pytest.fixture
def home(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "workspace-2").mkdir()
    return tmp_path / "workspace-2"


@pytest.fixture
def box(home):
    return toolbox(home)


def toolbox(home, allow_outside=False, protected=()):
    return Toolbox({}, home, allow_outside=allow_outside, protected=protected, timeout=60)


def create(box, path, content="new\n"):
    return box.prepare("createFile", {"filePath": str(path), "content": content})


def replace(box, path, search, text):
    return box.prepare("replaceInFile", {"filePath": str(path), "search": search, "replace": text})


async def test_nothing_exists_until_the_call_is_sent(tmp_path):
    box = toolbox(tmp_path / "new")
    call = await create(box, "notes/a.md", "é\r\nb")
    await box.ready(call)
    assert list(tmp_path.iterdir()) == []
    assert call.change.model_dump() == {
        "summary": "Creates notes/a.md.",
        "diff": "@@ -0,0 +1,2 @@\n+é\r\n+b\n\\ No newline at end of file",
        "covers": ["content"],
        "basis": None,
        "path": "notes/a.md",
    }
    result = await box.send(call)
    assert (result.value, result.file.content) == ("Created file at notes/a.md", "é\r\nb")
    assert [path.read_bytes() for path in (tmp_path / "new/notes").iterdir()] == ["é\r\nb".encode()]


@pytest.mark.parametrize("path", ["../workspace-2/a", "x/../../a", "{}/a", "folder/a", "file"])
async def test_no_path_leaves_the_workspace(box, home, outside, path):
    (home / "folder").symlink_to(outside)
    (home / "file").symlink_to(outside / "a")
    with pytest.raises(ToolError, match="outside the workspace"):
        await create(box, path.format(outside))


async def test_a_symlink_made_after_the_approval_diverts_nothing(box, home, outside):
    call = await create(box, "notes/a.md")
    place = Workspace(home, False, []).locate("notes/a.md")
    (home / "notes").symlink_to(outside)
    with pytest.raises(ToolError, match="outside the workspace"):
        await box.send(call)
    with pytest.raises(OSError):
        place.replace(None, b"new")
    (home / "notes").unlink()
    (home / "notes").symlink_to(home / "other")
    with pytest.raises(Outdated):
        await box.send(call)
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(
    "path", ["skills/a/x", "SKILLS/x", ".env", "alias/x", "linked/x", "../data/x"]
)
async def test_protected_paths_are_never_written(home, path):
    (home / "skills").mkdir()
    (home / "alias").symlink_to(home / "skills")
    (home / "skills/b").symlink_to(home / "linked")
    box = toolbox(home, True, [home / "skills", home / ".env", home.parent / "data"])
    with pytest.raises(ToolError, match="never write"):
        await create(box, path)
    assert await create(box, "skills-notes.md")


async def test_nothing_of_a_file_outside_the_workspace_is_shown(home, outside):
    (outside / "a").write_text("private\nold\n")
    box = toolbox(home, allow_outside=True)
    calls = [await replace(box, outside / "a", search, "new") for search in ("old", "absent")]
    assert calls[0].change == calls[1].change
    assert "private" not in repr([calls, await create(box, outside / "a")])
    assert (await box.send(calls[0])).file is None
    assert (outside / "a").read_text() == "private\nnew\n"


@pytest.mark.parametrize(
    ("old", "search", "text", "new"),
    [
        ("a\r\nb\r\nc", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc"),
        ("a\r\nb\r\nc", "\nb\n", "-", "a-c"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\na\n", "a", "x\ny", "x\r\ny\r\nx\ny\n"),
        ("\ufeffa.* a.*", "a.*", r"\1$&", "\ufeff\\1$& \\1$&"),
    ],
)
async def test_replacing_is_literal_and_keeps_endings_and_mode(box, home, old, search, text, new):
    (home / "a").write_bytes(old.encode())
    (home / "a").chmod(0o751)
    with (home / "a").open("rb") as reader:
        result = await box.send(await replace(box, "a", search, text))
        assert reader.read() == old.encode(), "The file was rewritten in place."
    assert (home / "a").read_bytes().decode() == result.file.content == new
    assert (home / "a").stat().st_mode & 0o777 == 0o751


async def test_of_changes_to_one_version_of_a_file_only_one_is_made(box, home):
    (home / "a").write_text("old")
    calls = [await replace(box, "a", "old", f"new {n}") for n in range(6)]
    results = await asyncio.gather(*map(box.send, calls), return_exceptions=True)
    [written] = [result for result in results if not isinstance(result, Outdated)]
    assert (home / "a").read_text() == written.file.content
    with pytest.raises(Outdated):
        await box.ready(calls[0])


@pytest.mark.parametrize(
    ("path", "search", "reason"),
    [
        ("a", "b", "search text is not in"),
        ("a", "", '"search" is empty'),
        ("a", "a", "would be over"),
        ("missing", "a", "no file"),
        ("latin", "a", "not UTF-8"),
        ("big", "a", "is over"),
        ("pipe", "a", "special file"),
        ("loop", "a", "special file"),
        ("a/b", "a", "Not a directory"),
        ("notes/", "a", "file name"),
        ("a\0", "a", "control characters"),
    ],
)
async def test_a_change_that_cannot_be_made_says_why(box, home, path, search, reason):
    (home / "a").write_text("a" * 2000)
    (home / "latin").write_bytes(b"caf\xe9")
    (home / "big").write_bytes(b"a" * (MAX_BYTES + 1))
    (home / "loop").symlink_to("loop")
    os.mkfifo(home / "pipe")
    with pytest.raises(ToolError, match=reason):
        await replace(box, path, search, "x" * 2000)


async def test_a_small_change_to_a_long_file_has_a_small_diff(box, home):
    (home / "a").write_text("same\n" * 50_000 + "old\n" + "same\n" * 50_000)
    change = (await create(box, "a", (home / "a").read_text().replace("old", "new"))).change
    context = [" same"] * 3
    assert change.diff.split("\n") == [
        "@@ -49998,7 +49998,7 @@",
        *context,
        "-old",
        "+new",
        *context,
    ]
    assert change.covers == []


TEXTS = st.lists(st.sampled_from([*"abc\r\f\\", "\n", "\n", "@@\n", "x\n" * 8])).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_the_diff_turns_the_old_content_into_the_new(start, middle, end):
    old, new = start + middle + end, end + middle
    diff = unified(old, new)[0] + "\n"
    lines, patched, at = re.findall(r"[^\n]*\n|[^\n]+", old), [], 0
    for mark, line, bare in re.findall(r"(?m)^([-+ @])([^\n]*\n)(\\ No newline.*\n)?", diff):
        line = line[:-1] if bare else line
        if mark == "@":
            first, count = map(int, re.findall(r"\d+", line)[:2])
            patched += lines[at : (at := first - bool(count))]
        if mark in "- ":
            assert lines[at] == line
            at += 1
        if mark in "+ ":
            patched.append(line)
    assert "".join(patched + lines[at:]) == new
