"""What one rendering may spend. Work is counted, not timed, so every replica decides alike."""

from engine.templates.errors import TemplateError

MAX_ITERATIONS = 100_000  # Of all loops together.
MAX_ITEMS = 100_000  # In a range, or a list that a filter makes.
MAX_CHARACTERS = 4_000_000  # In the result, or a text that a filter or `capture` makes.
MAX_WORK = 2_000_000  # A unit is about one value looked at.
MAX_LOCAL_BYTES = 64_000_000  # Held by `assign` and `capture` together.
MAX_NESTING = 30  # Of blocks, and within one expression.

# Characters to a unit of work. Copying is cheap, so a loop can build up a long text.
SCANNED_PER_UNIT = 16
COPIED_PER_UNIT = 512


class Budget:
    """The iterations and work that one rendering has used."""

    def __init__(self) -> None:
        self._iterations = 0
        self.work = 0

    def iterate(self) -> None:
        self._iterations += 1
        if self._iterations > MAX_ITERATIONS:
            raise TemplateError(
                f"The template's loops ran more than {MAX_ITERATIONS:,} times. "
                'Loop over fewer items, for example with "limit:".'
            )

    def spend(self, units: int) -> None:
        self.work += units
        if self.work > MAX_WORK:
            raise TemplateError(
                "The template does too much work. "
                "Move filters out of loops, or use them on smaller values."
            )


def check_characters(count: int) -> None:
    if count > MAX_CHARACTERS:
        raise TemplateError(
            f"The template makes a text of more than {MAX_CHARACTERS:,} characters. "
            'Shorten its values, for example with "truncate".'
        )


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise TemplateError(
            f"The template makes a list of more than {MAX_ITEMS:,} items. Use a shorter one."
        )
