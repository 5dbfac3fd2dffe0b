"""The terminal as a surface: posts are printed, and edits of the run card drive a spinner."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from bots.surface import PlainSurface, Posted, Rejected
from bots.terminal.drawing import draw, paragraph
from bots.views.blocks import Fold, Markdown, Mention, Mono, Paragraph, Verbatim, View, aside
from engine.approvals.rules import TERMINAL
from engine.people import Person, Place
from engine.tools.types import WrittenFile

PLACE = Place(surface=TERMINAL, conversation="local")


class Terminal(PlainSurface):
    name = TERMINAL

    def __init__(self, console: Console, prefix: str) -> None:
        self.console = console
        self.prefix = prefix
        if not console.is_terminal:
            self.longest = math.inf  # A pipe is as good as a file.
        #: What was printed last.
        self.latest: View | None = None
        self._spinner = console.status("")

    @contextmanager
    def working(self) -> Iterator[None]:
        if not self.console.is_interactive:
            yield
            return
        self._spinner.update("Working")
        with self._spinner:
            yield

    def show(self, view: View) -> None:
        """A run card's footer is not printed, as it would go stale. `Asker` lists options."""
        verbs = {button.action.verb for button in view.buttons}
        is_question = "answer" in verbs
        blocks = (*view.body, *view.footer) if verbs & {"answer", "end"} else view.body
        match blocks:
            # A plain question's small print tells runs apart in a shared thread. Here there is one.
            case (Paragraph((*_, Mono()), quiet=True), Markdown() as text) if is_question:
                blocks = (text,)
        for block in blocks:
            match block:
                # Whoever is called is already looking at the terminal.
                case Paragraph((Mention(), " " | " · ", *words)):
                    block = replace(block, parts=tuple(words))
            # Wrapping exact text at words would drop spaces.
            unwrapped = isinstance(block, Verbatim | Fold) or None
            drawn = draw(block, self.console.is_terminal)
            is_bad = view.tone == "bad" and isinstance(block, Paragraph) and not block.quiet
            self.console.print(drawn, soft_wrap=unwrapped, style="red" if is_bad else None)
        if not is_question:
            self.console.print()
        self.latest = view

    async def post(self, place: Place, view: View, key: str) -> Posted:
        if view.file and view.needs_file:
            view = replace(view, body=(*view.body, aside("Saved as ", Mono(_saved(view.file)))))
        self.show(view)
        # Each run has its own thread, since nothing here could end an approval that outlived it.
        thread = place.model_copy(update={"thread": place.thread or key.partition(":")[0]})
        return Posted(place=place, id=key, thread=thread)

    async def edit(self, posted: Posted, view: View) -> None:
        for line in view.footer:
            if not line.quiet:
                self._spinner.update(paragraph(line))

    async def direct(self, person: Person) -> Place:
        return PLACE


def _saved(file: WrittenFile) -> str:
    """In a folder of its own, since nobody has approved a write to the workspace."""
    try:
        path = Path(tempfile.mkdtemp(prefix="skillrelay-"), Path(file.name).name)
        path.write_bytes(file.content.encode(errors="replace"))
    except OSError as error:
        raise Rejected(f"The file could not be saved: {error.strerror}.") from error
    return str(path)
