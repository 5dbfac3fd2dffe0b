"""Files in place of long texts and beside messages, and what is shown where none can be sent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bots.views.blocks import Markdown, Mono, Verbatim, View, aside, say
from engine.people import Person
from engine.tools.types import WrittenFile

_MOST_PAGES = 3
#: Characters of a long text that are shown, where nothing else decides that.
_BEGINNING = 4000
#: Characters of a file that are shown in its place, which three messages hold.
_IN_PLACE = 24_000
_ONLY_THE_BEGINNING = "That is only the beginning. The file has all of it."


def abridged(view: View, pages: Sequence[View], *, keeps_end: bool) -> Sequence[View]:
    """A long text's first page and a file with all of it, or else `pages` as they are.

    `keeps_end` is for a card: its last page has its buttons, and is what an edit redraws.
    """
    at = _text_at(view)
    if len(pages) <= _MOST_PAGES or at is None:
        return pages
    first = next((n for n, page in enumerate(pages) if _text_at(page) is not None), 0) + 1
    if not keeps_end:
        return [*pages[:first], *_rest_as_file(view, at)]
    kept = [page for page in pages[first:-1] if not all(isinstance(b, Markdown) for b in page.body)]
    if len(kept) == len(pages[first:-1]):
        return pages
    note = "The middle is left out here. The file has all of it."
    return [*pages[:first], _whole_text(view, note), *kept, pages[-1]]


def first_pages(view: View, split: Callable[[View], Sequence[View]]) -> Sequence[View]:
    """All its pages, or enough for `abridged` to cut it. Paging a long table takes seconds."""
    at, most = _text_at(view), _BEGINNING * 2
    while at is not None and most * 2 < len(text := _text(view, at)):
        pages = split(replace(view, body=(*view.body[:at], Markdown(_beginning(text, most)))))
        if len(pages) > _MOST_PAGES:
            return pages
        most *= 2
    return split(view)


def abridged_at(view: View, longest: float) -> Sequence[View]:
    """The same for a surface whose messages have no limit of their own."""
    at = _text_at(view)
    if at is None or len(text := _text(view, at)) <= longest:
        return [view]
    first = View(view.title, (*view.body[:at], Markdown(_beginning(text, _BEGINNING))))
    return [first, *_rest_as_file(view, at)]


def attached(title: str, file: WrittenFile) -> View:
    """A message of its own, since an upload's comment takes no table and may ping nobody."""
    if not file.content:
        return View(title, (aside(Mono(file.name), " is empty, so it is not attached."),))
    return View(title, (aside("Here is ", Mono(file.name), "."),), file=file, needs_file=True)


def sent_to(title: str, file: WrittenFile, person: Person) -> View:
    words = f"No file can be attached here, so {person.name} has ", Mono(file.name)
    return View(title, (aside(*words, " in their chat with me."),))


def unattached(title: str, file: WrittenFile) -> View:
    whole = file.content.removeprefix("\ufeff")
    shown = whole if len(whole) <= _IN_PLACE else _beginning(whole, _BEGINNING)
    words = f"these are only the first {len(shown):,} of its {len(whole):,} characters"
    why = f" could not be attached here, so {'this is its text' if shown == whole else words}."
    return View(title, (say(Mono(file.name), why), Verbatim(shown.replace("\r\n", "\n"))))


def _text_at(view: View) -> int | None:
    """The position of its longest text."""
    texts = [n for n, block in enumerate(view.body) if isinstance(block, Markdown)]
    return max(texts, key=lambda n: len(_text(view, n)), default=None)


def _text(view: View, at: int) -> str:
    return block.text if isinstance(block := view.body[at], Markdown) else ""


def _whole_text(view: View, note: str) -> View:
    texts = (block.text for block in view.body if isinstance(block, Markdown))
    file = WrittenFile(name="result.md", content="\n\n".join(texts))
    return View(view.title, (say(note),), file=file, needs_file=True)


def _rest_as_file(view: View, at: int) -> list[View]:
    rest = tuple(block for block in view.body[at:] if not isinstance(block, Markdown))
    return [_whole_text(view, _ONLY_THE_BEGINNING), *([replace(view, body=rest)] * bool(rest))]


def _beginning(text: str, most: int) -> str:
    return text[: text.rfind("\n", most // 2, most) + 1 or most]
