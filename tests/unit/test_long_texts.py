"""A long text is cut without paging all of it."""

import pytest

from bots.slack import render as slack
from bots.teams import render as teams
from bots.views import files
from bots.views.blocks import Markdown, View


@pytest.mark.parametrize("render", [slack, teams])
def test_only_the_beginning_of_a_long_table_is_paged(render):
    text = "|n|who|\n|-|-|\n" + "".join(f"|{n}|user{n}@example.com|\n" for n in range(20_000))
    view, paged = View("Rows", (Markdown(text),)), []

    def split(part):
        paged.append(len(part.body[0].text))
        return render.split(part)

    first, whole = files.abridged(view, files.first_pages(view, split), keeps_end=False)
    assert sum(paged) < len(text) / 3
    assert "user0@example.com" in repr(first) and whole.file.content == text
