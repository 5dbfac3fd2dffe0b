"""The wait step."""

from engine.durations import parse_duration
from engine.machine import flow
from engine.machine.run import Visit
from engine.machine.transition import StepFailure, Turn


def move(turn: Turn, visit: Visit) -> None:
    if visit.until is None:
        try:
            visit.until = turn.now + parse_duration(turn.render(turn.step.duration or "", "for"))
        except ValueError as error:
            raise StepFailure(str(error)) from None
        turn.record("step_waiting", until=visit.until)
    if turn.now < visit.until:
        turn.run.sleep_until = visit.until
    else:
        visit.until = None
        flow.produce(turn, {"timestamp": int(turn.now * 1000)})
