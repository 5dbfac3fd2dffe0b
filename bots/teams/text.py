"""Literal text as elements that show all of it on a phone.

A TextRun is the one part of an Adaptive Card that reads no Markdown, so text goes in those. But a
client does not break a word in one, and hides what sticks out. Text with so long a word goes:

- in a TextBlock of its own, which does break words, if nothing in it could be read as markup;
- otherwise in pieces, each after the first on a new line that starts with `CONTINUED`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, pairwise

from bots.teams import widths
from bots.teams.http import Json
from bots.views.blocks import Mention, Moment
from bots.views.markdown import Span

NO_BREAK = "\xa0"
CONTINUED = "↳"
_TAB = "⇥"
_LIKE_A_MARK = re.compile("[↳↪↬⤷⤥⮑⮡⮩⮱➥⇥⭲⤞↦]")
# Even a TextRun expands {{DATE(…)}}, and <at> could borrow a real mention. Neither spans two runs.
_SEAM = re.compile(r"(?<=\{)(?=\{)|(?<=<)(?=at>)", re.IGNORECASE)
_COLLAPSING = re.compile(r" +(?= )")
_COLLAPSING_IN_CODE = re.compile(r"^ +| +(?= |$)", re.MULTILINE)
#: Whatever a TextBlock might not show as it is, in any client's dialect of Markdown.
_MARKUP = re.compile(
    r"""[*`~\\<\[\x00-\x1f] | &\#?\w+; | \{\{ | === | /==/
    | (?<![^\W_])_  # An underscore after a letter or a digit opens nothing.
    | ^\s | \s$ | ^[>\#] | ^([-+]|\d+[.)])(\s|$) | ^[-\s]+$""",
    re.VERBOSE,
)
_NOT_IN_A_NAME = re.compile(r"[^\w ,.'’()-]|_")
#: What a TextBlock can do of a TextRun's styles.
_BLOCK_STYLES = {"size", "weight", "fontType", "color", "isSubtle"}

#: A `Mention` here is of someone in Teams.
Part = Span | Moment | Mention


@dataclass(frozen=True)
class _Run:
    #: What is read, or text as wide.
    text: str
    style: Json
    #: For a time or a mention: the markup that stands for it, which only we write.
    time: str = ""
    tag: str = ""
    cuts: tuple[int, ...] = ()


def lines(parts: Iterable[Part], room: float = widths.CARD, **style: object) -> list[Json]:
    """`room` is the width that the text has on a phone."""
    rows = _rows(parts, style)
    if not any(rows):
        return []
    return _stacked(_line(row or [_Run(NO_BREAK, style)], room) for row in rows)


def fixed(rows: Iterable[str]) -> list[Json]:
    """As `lines` does for code, but a stretch at a time: paging draws a long file many times."""
    span = Span("\n".join(row or NO_BREAK for row in rows), code=True)
    style, drawn = _style(span), list[Iterable[Json]]()
    shown = _shown(span).split("\n")
    for fit, group in groupby(shown, lambda row: widths.surely_fits(row, style, widths.CARD)):
        if fit:
            drawn.append(_rich([_Run("\n".join(group), style)]))
        else:
            drawn += (_line([_Run(row, style)], widths.CARD) for row in group)
    return _stacked(drawn)


def exact(text: str) -> str:
    """With its tabs marked, and with no character of its own that could pass for a mark."""
    spelt = _LIKE_A_MARK.sub(lambda mark: f"⟨U+{ord(mark[0]):04X}⟩", text)
    return spelt.replace("\t", _TAB + NO_BREAK)


def widest_word(spans: Iterable[Span], **style: object) -> float:
    return max(widths.widest_word(*_measured(row)) for row in _rows(spans, style))


def name(mention: Mention) -> str:
    """A mention has to be in a TextBlock, so its name loses what that would read as markup."""
    return " ".join(_NOT_IN_A_NAME.sub(" ", mention.person.name).split()) or "someone"


def tag(mention: Mention) -> str:
    return f"<at>{name(mention)}</at>"


def _rows(parts: Iterable[Part], style: Json) -> list[list[_Run]]:
    rows: list[list[_Run]] = [[]]
    for part in parts:
        if isinstance(part, Mention):
            rows[-1].append(_Run(name(part), style, tag=tag(part)))
        elif isinstance(part, Moment):
            at = f"{datetime.fromtimestamp(part.at, UTC):%Y-%m-%dT%H:%M:%SZ}"
            time = f"{{{{DATE({at}, SHORT)}}}} {{{{TIME({at})}}}}"
            rows[-1].append(_Run(part.text, style, time=time))
        else:
            styled = {**style, **_style(part)}
            for number, text in enumerate(_shown(part).split("\n")):
                if number:
                    rows.append([])
                row = rows[-1]
                if row and row[-1] == _Run(row[-1].text, styled):
                    text = row.pop().text + text
                row += [_Run(text, styled)] if text else []
    return rows


def _shown(span: Span) -> str:
    # A client would draw several spaces, or a tab, as one space.
    collapsing = _COLLAPSING_IN_CODE if span.code else _COLLAPSING
    spaced = collapsing.sub(lambda spaces: NO_BREAK * len(spaces[0]), span.text)
    return exact(spaced) if span.code else spaced


def _style(span: Span) -> Json:
    style: Json = {}
    if span.bold:
        style["weight"] = "Bolder"
    if span.italic:
        style["italic"] = True
    if span.strike:
        style["strikethrough"] = True
    if span.code:
        style["fontType"] = "Monospace"
    if span.url:
        link = {"type": "Action.OpenUrl", "url": span.url}
        style |= {"color": "Accent", "isSubtle": False, "underline": True, "selectAction": link}
    return style


def _measured(row: Sequence[_Run]) -> tuple[str, list[float]]:
    each = [width for run in row for width in widths.each(run.text, run.style)]
    return "".join(run.text for run in row), each


def _line(row: Sequence[_Run], room: float) -> Iterator[Json]:
    """One block, unless part of the line has to be in a TextBlock."""
    inlines: list[_Run] = []
    for is_tame, group in groupby(_with_cuts(row, room), _may_join_a_mention):
        runs = list(group)
        if is_tame and any(run.tag for run in runs) and not _is_markup(*runs):
            stretches = [runs]
        else:
            stretches = [[run] for run in runs]
        for stretch in stretches:
            if any(run.tag or _wraps_better_alone(run) for run in stretch):
                yield from _rich(inlines)
                yield _block(stretch)
                inlines = []
            else:
                inlines += stretch
    yield from _rich(inlines)


def _with_cuts(row: Sequence[_Run], room: float) -> Iterator[_Run]:
    mark = max(widths.of(CONTINUED, run.style) for run in row)
    cuts, start = list(widths.cuts(*_measured(row), room, mark)), 0
    for run in row:
        end = start + len(run.text)
        own = cuts[bisect_left(cuts, start) : bisect_left(cuts, end)]
        yield replace(run, cuts=tuple(at - start for at in own)) if own and not run.time else run
        start = end


def _may_join_a_mention(run: _Run) -> bool:
    has_own_style = run.style.keys() - {"size", "isSubtle"}
    return not (run.time or has_own_style or _MARKUP.search(f"({run.text})"))


def _wraps_better_alone(run: _Run) -> bool:
    return bool(run.cuts) and run.style.keys() <= _BLOCK_STYLES and not _is_markup(run)


def _is_markup(*runs: _Run) -> bool:
    return bool(_MARKUP.search("".join(run.text for run in runs).strip(" ")))


def _block(runs: Sequence[_Run]) -> Json:
    text = "".join(run.tag or run.text for run in runs).strip(" ")
    return {"type": "TextBlock", "text": text, "wrap": True, **runs[0].style}


def _rich(runs: Sequence[_Run]) -> Iterator[Json]:
    if "".join(run.text for run in runs).strip(" "):
        inlines = [
            {"type": "TextRun", "text": text, **run.style} for run in runs for text in _texts(run)
        ]
        yield {"type": "RichTextBlock", "inlines": inlines}


def _texts(run: _Run) -> list[str]:
    if run.time:
        return [run.time]
    # A link is pressed, not copied, so a zero-width space serves, and a wide screen shows it whole.
    joint = "\u200b" if "selectAction" in run.style else f"\n{CONTINUED}"
    pieces = (run.text[start:end] for start, end in pairwise((0, *run.cuts, None)))
    return _SEAM.split(joint.join(pieces))


def _stacked(drawn: Iterable[Iterable[Json]]) -> list[Json]:
    """From the blocks of each line."""
    blocks: list[Json] = []
    for line in drawn:
        for at, block in enumerate(line):
            if at or not (blocks and _append(blocks[-1], block)):
                blocks.append(block | {"spacing": "None"} if blocks else block)
    return blocks


def _append(block: Json, line: Json) -> bool:
    """Whether the line could join the block, where it costs 2 characters of JSON instead of 100.

    Its line break has to be inside a run, since Android has dropped one at a run's edge.
    """
    if not ("inlines" in block and "inlines" in line):
        return False
    last, (first, *rest) = block["inlines"][-1], line["inlines"]
    if last != first | {"text": last["text"]}:
        return False
    last["text"] += "\n" + first["text"]
    block["inlines"] += rest
    return True
