"""Every kind of record in a run's history, and who else gets to see it."""

from typing import Literal, NamedTuple


class Readers(NamedTuple):
    #: In the audit log. "if_labelled" is only for a step with `tags` or `metadata`.
    audited: bool | Literal["if_labelled"]
    #: In the process's log, without its details.
    logged: bool
    #: On the graph page.
    shown: bool


_MILESTONE = Readers(audited=True, logged=True, shown=True)
_DECISION = Readers(audited=True, logged=False, shown=True)
_PROGRESS = Readers(audited="if_labelled", logged=False, shown=True)
_CONTENT = Readers(audited=False, logged=False, shown=True)
_INTERNAL = Readers(audited=False, logged=False, shown=False)

#: How a step is left for another, as its last record says: by the option at this position, or so.
Way = int | Literal["next", "error", "reject"]

RECORDS = {
    name: readers
    for readers, names in (
        (_MILESTONE, "started approved rejected ended write_started write_finished write_unknown"),
        (_DECISION, "answered voted edited expired withdrawn inputs reminded escalated purchased"),
        (_DECISION, "write_not_sent child_started child_finished closing retried misdirected"),
        (_DECISION, "vote_lapsed forced handed_over surveyed replied"),
        (_DECISION, "denied looked_up standing_began standing_ended item_rejected"),
        (_DECISION, "key_awaited"),
        (_PROGRESS, "step_started step_completed step_skipped step_failed step_jumped"),
        (_PROGRESS, "step_retrying step_waiting step_woken step_stopped step_resumed"),
        (_CONTENT, "asked chose prompt reply model_failed charged schema_checked retrieved"),
        (_CONTENT, "read read_failed not_sent correction output_failed served summed_up"),
        (_CONTENT, "item_done item_failed said"),
        (_INTERNAL, "placed context prepared held_back keyed key_taken key_left"),
    )
    for name in names.split()
}
UNSHOWN = {name for name, readers in RECORDS.items() if not readers.shown}
