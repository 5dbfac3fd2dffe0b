from bots.views import paging
from bots.views.blocks import Fold, Moment, Paragraph, Verbatim, View, say, unfolded


def weigh(block):
    if isinstance(block, Paragraph):
        return 30 * len(block.parts)
    return sum(len(inner.text) for inner in unfolded([block]))


def pages(*body):
    return paging.split(View("t", body), weigh, paging.Room(100, 5), paging.Room(100, 5))


def test_a_long_fold_is_one_fold_on_each_page_and_its_texts_stay_apart():
    first, second = "".join(f"line {n}\n" for n in range(40)), "another text"
    split = pages(Fold("40 lines", (Verbatim(first), Verbatim(second))))
    assert len(split) > 1
    assert all([type(block) for block in page.body] == [Fold] for page in split)
    *start, end = [block for page in split for block in unfolded(page.body)]
    assert "".join(block.text for block in start) == first
    assert len(start) in (len(split), len(split) - 1)
    assert end == Verbatim(second)


def test_no_cut_falls_inside_a_time():
    times = [Moment(3600.0 * hour) for hour in range(9)]
    assert [p for page in pages(say(*times)) for block in page.body for p in block.parts] == times


def test_a_long_text_is_weighed_only_a_few_times_over():
    text, weighed = "".join(f"line {n}\n" for n in range(20_000)), []

    def counting(block):
        weighed.append(weigh(block))
        return weighed[-1]

    room = paging.Room(4000, 5)
    split = paging.split(View("t", (Verbatim(text),)), counting, room, room)
    assert "".join(block.text for page in split for block in page.body) == text
    assert sum(weighed) < 5 * len(text)
