"""A thread's messages as the text of a skill's input, the same on every platform."""

from collections.abc import Sequence

from bots.surface import Said, Transcript

_MAX_CHARACTERS = 400_000


def first_that_fits(sizes: Sequence[int], most: int) -> int:
    """The position from which the newest messages fit beside the first, which is always kept."""
    size, start = sum(sizes), 1
    while size > most and start < len(sizes):
        size, start = size - sizes[start], start + 1
    return start


def transcript(messages: Sequence[Said], gap: str | None = None) -> Transcript:
    """The first message, and as many of the newest as fit. `gap` says what could not be fetched."""
    # Indented, so that no line of a message can pass for another person's message.
    entries = [f"[{m.time}] {m.author}: " + "\n  ".join(m.text.splitlines()) for m in messages]
    start = first_that_fits([len(entry) + 2 for entry in entries], _MAX_CHARACTERS)
    gaps = [gap] if gap else []
    if dropped := start - 1:
        gaps.insert(
            0,
            f"The thread is too long to read whole: {dropped:,} of its {len(entries):,} messages, "
            f"from {messages[1].time} to {messages[dropped].time}, were left out.",
        )
    return Transcript("\n\n".join([entries[0], *entries[start:]]), " ".join(gaps) or None)
