"""The limits on a run's size.

Each is checked before the work that would pass it, so no result is ever lost to one. Clean-up is
never refused.
"""

from typing import Any

from pydantic_core import to_json

from engine import limits
from engine.machine.transition import RunFailure, StepFailure, Transition


def of(value: Any) -> int:
    return len(to_json(value).decode())


def check_room(tx: Transition, more: int = 0, what: str = "its output") -> None:
    """Fail the step unless the run can hold `more`, and the largest output that it could give."""
    if tx.cleaning:
        return
    held = _held(tx)
    if held + more + limits.OUTPUT_SIZE * sum(s.keeps_result for s in tx.steps) > limits.RUN_SIZE:
        raise StepFailure(
            f"A run can hold {limits.RUN_SIZE:,} characters. This one has {held:,}, and no room "
            f"for {what}. Pass on only what is needed, or split the work over several runs.",
            repeatable=False,
        )


def _held(tx: Transition) -> int:
    """Each value is measured once."""
    held = 0
    for frame in tx.run.frames:
        if frame.inputs_size is None:
            frame.inputs_size = of(frame.inputs)
        frame.sizes = {n: frame.sizes.get(n) or of(value) for n, value in frame.outputs.items()}
        held += frame.inputs_size + sum(frame.sizes.values())
        held += frame.visit.items_size if frame.visit else 0
    return held


def check_history(tx: Transition) -> None:
    if tx.run.unattended_size > limits.UNATTENDED_HISTORY and not tx.cleaning:
        raise RunFailure(
            f"The run added {limits.UNATTENDED_HISTORY:,} characters to its history without an "
            "answer from anyone, which is the limit. Have its steps send and ask for less, or "
            "retry to go on."
        )
