"""What the tests of conversations share, whatever the surface."""

from tests.fakes.model import text_of


def heard(body):
    """The words that a model's request is to answer."""
    return text_of([m for m in body["messages"] if m["role"] == "user"][-1]).splitlines()[-1]


def echo(body):
    last = body["messages"][-1]
    return f"Re: {text_of(last) if last['role'] == 'tool' else heard(body)}"


def replies(talk):
    """What `echo` has repeated in the thread."""
    return [post.words[4:] for post in talk.posts if post.words.startswith("Re: ")]


async def answered(talk, who, words, how="say"):
    await getattr(talk, how)(who, words)
    return await talk.shows(f"Re: {words}")


async def told(talk, who, words, how="say"):
    """The private reply to these words."""
    private = lambda: talk.people[who].private  # noqa: E731
    before = len(private())
    await getattr(talk, how)(who, words)
    return (await talk.until(lambda: private()[before:]))[0]
