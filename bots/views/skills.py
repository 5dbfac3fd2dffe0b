"""The list of skills: one message however many they are, with pages and a search."""

from collections.abc import Iterator, Sequence
from math import ceil

from bots.views.blocks import (
    Action,
    Block,
    Button,
    Form,
    Heading,
    Mono,
    Paragraph,
    Row,
    Strong,
    View,
    aside,
    say,
)
from bots.views.listings import run_button
from engine.limits import shortened
from engine.skills.loader import Loaded
from engine.skills.model import Input

#: The verbs of the buttons. That of a page carries the search as its target.
TURN_PAGE, SEARCH = "list", "search"
SEARCH_FORM = Form(
    "Search the skills",
    Action(SEARCH, ""),
    (Input(name="words", prompt="Words in its name or description", required=False),),
    submit="Search",
)

#: As many as one Slack message holds: with no buttons below them, and with.
_AT_ONCE, _PER_PAGE = 15, 10
_NAME, _DESCRIPTION, _WORDS = 80, 200, 100
_EVERY_SKILL = ("", "all", "skills", "all skills")
_BROKEN = "broken"


def matching(found: Sequence[Loaded], words: str) -> list[Loaded]:
    """Those that hold every word: first the ones that have them in their id or name."""
    if not (wanted := _search(words).split()):
        return list(found)
    named: list[Loaded] = []
    described: list[Loaded] = []
    for loaded in found:
        skill = loaded.skill
        name = f"{loaded.id} {skill.name if skill else _BROKEN}".casefold()
        if not (lacking := [word for word in wanted if word not in name]):
            named.append(loaded)
        elif skill and all(map(skill.description.casefold().__contains__, lacking)):
            described.append(loaded)
    return sorted(named, key=lambda loaded: [loaded.id] != wanted) + described


def skill_list(found: Sequence[Loaded], prefix: str, words: str = "", page: int = 0) -> View:
    """`page` counts from 0. A search that finds nothing says so, and lists them all."""
    words, total = _search(words), len(found)
    body: list[Block] = [Heading("Skills")]
    if words and not (matches := matching(found, words)):
        body.append(say(f"No skill matches “{words}”."))
        words = ""
    # A search has its own order. Otherwise the broken ones come last.
    listed = matches if words else sorted(found, key=lambda loaded: not loaded.skill)
    size = _AT_ONCE if total <= _AT_ONCE else _PER_PAGE
    pages = max(1, ceil(len(listed) / size))
    page = max(0, min(page, pages - 1))
    shown = listed[page * size : (page + 1) * size]
    span = f" Here are {page * size + 1} to {page * size + len(shown)}." * (pages > 1)
    if words:
        verb = "matches" if len(listed) == 1 else "match"
        body.append(say(f"{len(listed):,} of {total:,} skills {verb} “{words}”.{span}"))
    elif pages > 1:
        body.append(say(f"There are {total:,} skills.{span}"))
    body += [_entry(loaded, prefix) for loaded in shown]
    body.append(_hints(listed, shown, prefix))
    buttons = tuple(_buttons(words, page, pages)) if total > _AT_ONCE else ()
    return View("Skills", tuple(body), buttons=buttons)


def _search(words: str) -> str:
    words = " ".join(word.strip("`*\"'“”‘’,.?!") for word in words.casefold().split())
    return "" if words.strip() in _EVERY_SKILL else shortened(words.strip(), _WORDS)


def _entry(loaded: Loaded, prefix: str) -> Block:
    if not (skill := loaded.skill):
        hint = Mono(f"{prefix}info {loaded.id}")
        return aside(Mono(loaded.id), " has errors; ", hint, " lists them.")
    name, about = shortened(skill.name, _NAME), skill.description
    if len(about) > _DESCRIPTION:
        about = shortened(" ".join(about.split()), _DESCRIPTION)
    return Row(say(Strong(name), "  ", Mono(skill.id), f"\n{about}".rstrip()), run_button(skill))


def _hints(listed: Sequence[Loaded], shown: Sequence[Loaded], prefix: str) -> Paragraph:
    hints = {}
    if len(shown) < len(listed):
        hints["list WORD"] = "searches"
        if broken := sum(not loaded.skill for loaded in listed):
            hints[f"list {_BROKEN}"] = f"shows the {broken:,} with errors"
    if any(each.skill and len(each.skill.description) > _DESCRIPTION for each in shown):
        hints["info NAME"] = "has the whole description"
    parts = [part for how, does in hints.items() for part in (Mono(prefix + how), f" {does}. ")]
    return aside(*parts, Mono(f"{prefix}help"), " lists the commands.")


def _buttons(words: str, page: int, pages: int) -> Iterator[Button]:
    if page > 0:
        yield Button("Previous", Action(TURN_PAGE, words, choice=page - 1))
    if page < pages - 1:
        yield Button("Next", Action(TURN_PAGE, words, choice=page + 1))
    # Slack's Home tab and its message shortcut have nowhere to type a command.
    yield Button("Search", SEARCH_FORM.action, opens_form=True)
