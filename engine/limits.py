"""The limits on a run. docs/limits.md lists them for users."""

#: Steps that may start between two actions of a person.
UNATTENDED_STEPS = 500
#: Characters that a run's history may gain between two actions of a person.
UNATTENDED_HISTORY = 64_000_000
#: Characters of one step's output, as JSON.
OUTPUT_SIZE = 1_000_000
#: Characters of a run's inputs and outputs, with the list and all the calls of the step under way.
RUN_SIZE = 16_000_000
#: Units of template work after which the machine lets other runs have a turn: about 0.1 s.
EVENT_WORK = 200_000
#: What one move of the machine counts as, apart from its templates.
MOVE_WORK = 200
#: Requests to the model in one llm step, by default.
MODEL_REQUESTS = 10
#: Tool calls in one reply.
CALLS_PER_REPLY = 20
#: Characters of a tool's result that go back to the model, by default.
TOOL_RESULT_FOR_MODEL = 50_000
#: Characters of a call that an approval card shows, over however many messages.
CALL_SHOWN = 400_000
#: Seconds between two attempts at a step, however far `backoff` has grown.
RETRY_DELAY = 7 * 86400
#: A `for_each`'s calls on one approval card. The rest get another.
CALLS_PER_CARD = 50
#: Items of a parallel `for_each` that may finish before an earlier one. No more start until it has.
ITEMS_AHEAD = 200
#: People whom one ask step asks.
ASKED = 100
#: Seconds for which models may work before the thread is told. A quick step says nothing.
MODEL_SILENCE = 8
#: Tools and skills whose schemas a model is given. It gets a search for the rest.
OFFERED = 40
#: Seconds for which a write whose outcome is unknown still keeps its run's keys from other runs.
KEY_IN_DOUBT = 600
#: Skills that may hand one message on, one to the next.
HAND_OVERS = 3
#: Files that go to a model with one message, and the bytes of each.
ATTACHMENTS = 10
ATTACHMENT_BYTES = 10 * 2**20
#: Characters of a thread's earlier messages that one turn adds to the transcript.
CAUGHT_UP = 100_000
#: Characters of a tool's result that later turns are shown.
RESULT_REPLAYED = 8_000
#: Characters of a transcript that a model is given by default: at most, and if its size is unknown.
HISTORY, HISTORY_UNKNOWN = 100_000, 24_000


def shortened(text: str, most: int) -> str:
    """At most that many characters, and then a mark if any were cut."""
    return text if len(text) <= most else f"{text[:most]}…"
