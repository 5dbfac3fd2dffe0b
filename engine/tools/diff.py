"""A unified diff that loses nothing, in n log n time: difflib takes minutes on some files."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

CONTEXT = 3

_Row = tuple[str, str]


def unified(old: str, new: str) -> tuple[str, bool]:
    """The hunks, and whether they show every line of `new`. A CR stays in its line."""
    rows = list(_rows(_lines(old), _lines(new)))
    hunks: list[list[int]] = []
    for index, (mark, _) in enumerate(rows):
        if mark != " ":
            if not hunks or index - CONTEXT > hunks[-1][1]:
                hunks.append([max(index - CONTEXT, 0), 0])
            hunks[-1][1] = min(index + CONTEXT + 1, len(rows))
    olds = [0, *accumulate(int(mark != "+") for mark, _ in rows)]
    news = [0, *accumulate(int(mark != "-") for mark, _ in rows)]
    text = []
    for start, end in hunks:
        text.append(f"@@ -{_span(olds[start], olds[end])} +{_span(news[start], news[end])} @@\n")
        for mark, line in rows[start:end]:
            text += [mark, line, "" if line.endswith("\n") else "\n\\ No newline at end of file\n"]
    whole = sum(end - start for start, end in hunks) == len(rows)
    return "".join(text).removesuffix("\n"), whole


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _rows(old: list[str], new: list[str]) -> Iterator[_Row]:
    i = j = 0
    for x, y in _anchors(old, new):
        yield from _between(old[i:x], new[j:y])
        yield " ", old[x]
        i, j = x + 1, y + 1
    yield from _between(old[i:], new[j:])


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in order, of lines that each side has exactly once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: y for y, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[tuple[int, int]] = []
    previous = {}
    for x, line in enumerate(old):
        if line in places:
            pair = (x, places[line])
            length = bisect_left(ends, pair[1], key=lambda end: end[1])
            previous[pair] = ends[length - 1] if length else None
            ends[length : length + 1] = [pair]
    run = []
    last = ends[-1] if ends else None
    while last:
        run.append(last)
        last = previous[last]
    return run[::-1]


def _between(old: list[str], new: list[str]) -> Iterator[_Row]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    yield from ((" ", line) for line in old[:head])
    yield from (("-", line) for line in old[head : len(old) - tail])
    yield from (("+", line) for line in new[head : len(new) - tail])
    yield from ((" ", line) for line in old[len(old) - tail :])


def _shared(old: list[str], new: list[str]) -> int:
    most = min(len(old), len(new))
    return next((index for index in range(most) if old[index] != new[index]), most)
