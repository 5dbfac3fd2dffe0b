"""The wait step."""

from engine.durations import parse_duration
from engine.machine import flow
from engine.machine.transition import StepFailure, Transition
from engine.machine.visit import Visit


def move(tx: Transition, visit: Visit) -> None:
    if visit.until is None:
        try:
            visit.until = tx.now + parse_duration(tx.render(tx.step.duration or "", "for"))
        except ValueError as error:
            raise StepFailure(str(error)) from None
        tx.record("step_waiting", until=visit.until)
    if tx.now < visit.until:
        tx.sleep(visit.until)
    else:
        visit.until = None
        flow.produce(tx, {"timestamp": int(tx.now * 1000)})
