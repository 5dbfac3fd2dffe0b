"""The README and the manual: their links, and the README's skill."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from engine.skills.loader import load_skill

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def links(page):
    html = MarkdownIt("js-default", {"html": True}).render(page.read_text("utf-8"))
    for target in re.findall(r'(?:href|src)="(?!https?:)([^"]+)"', html):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_every_page_is_in_a_table_of_pages():
    listed = {target for page in (README, ROOT / "docs/recipes.md") for target, _ in links(page)}
    assert set(PAGES[1:]) - listed == set()


def test_the_readme_s_skill_loads_without_a_warning(tmp_path):
    [text] = re.findall(r"```yaml\n(.*?)```", README.read_text("utf-8"), re.DOTALL)
    (tmp_path / "skill.yaml").write_text(text, encoding="utf-8")
    loaded = load_skill(tmp_path)
    assert loaded.skill and loaded.problems == []
