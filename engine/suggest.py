"""The nearest known word to a misspelt one."""

from collections.abc import Iterable

MAX_EDITS = 2


def nearest(word: str, choices: Iterable[str]) -> str | None:
    # Two edits turn any short word into any other, which would be a guess and no help.
    allowed = MAX_EDITS if len(word) > 3 else len(word) // 2
    scored = [
        (edits(word.lower(), choice.lower()), choice)
        for choice in choices
        if abs(len(choice) - len(word)) <= allowed
    ]
    count, choice = min(scored, default=(0, None))
    return choice if count <= allowed else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if nothing is near."""
    choice = nearest(word, choices)
    return "" if choice is None else f' Did you mean "{choice}"?'


def suggest_or_list(word: str, choices: Iterable[str]) -> str:
    """Like `suggest`, but names all the choices if none is near."""
    known = list(choices)
    return suggest(word, known) or (f" Use one of: {', '.join(known)}." if known else "")


def edits(a: str, b: str, budget: int = MAX_EDITS) -> int:
    """Insertions, deletions, changes and swaps from a to b; `budget + 1` if it takes more."""
    same = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None)
    if same is None:
        return min(abs(len(a) - len(b)), budget + 1)
    if budget == 0:
        return 1
    a, b = a[same:], b[same:]
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[:2][::-1]:
        rests.append((a[2:], b[2:]))
    return 1 + min(edits(x, y, budget - 1) for x, y in rests)
