"""The limits on a run. docs/limits.md lists them for users."""

#: Steps that may start between two actions of a person.
UNATTENDED_STEPS = 500
#: Characters of one step's output, as JSON.
OUTPUT_SIZE = 1_000_000
#: Requests to the model in one llm step, and tool calls in one reply.
MODEL_REQUESTS = 10
CALLS_PER_REPLY = 20
#: Characters of a tool's result that go back to the model.
TOOL_RESULT_FOR_MODEL = 4_000
#: Characters of a call that an approval card shows, over however many messages.
CALL_SHOWN = 400_000
#: Seconds between two attempts at a step, however far `backoff` has grown.
RETRY_DELAY = 7 * 86400
#: A `for_each`'s calls on one approval card. The rest get another.
CALLS_PER_CARD = 50


def shortened(text: str, most: int) -> str:
    """At most that many characters, and then a mark if any were cut."""
    return text if len(text) <= most else f"{text[:most]}…"
