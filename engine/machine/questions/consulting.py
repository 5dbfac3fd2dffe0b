"""What the gate must have a worker find out: whom its lookups give, and what already stands.

It is asked before a card is drawn, and again just before the call is sent.
"""

from engine.machine import events
from engine.machine.effects import Consult, Inquiry
from engine.machine.questions import requirements, standing
from engine.machine.transition import Transition
from engine.skills.terms import stages_of


def comes_first(tx: Transition) -> bool:
    """Whether a question must wait for a worker, which has then been asked."""
    box, lookups = tx.run.ballot, tx.rules.roster.lookups
    stages = [stage for each in requirements.required(tx) for stage in each] if lookups else []
    unasked = {n for stage in stages for n in stage.everyone if n in lookups} - box.found.keys()
    scope = standing.scope(tx) if standing.rules_for(tx) else None
    if unasked or ((box.found or scope) and not box.is_consulted):
        # A standing approval may rest on a lookup that nothing else needs.
        stages = [stage for rule in standing.rules_for(tx) for stage in stages_of(rule.approval)]
        unasked |= {name for stage in stages for name in stage.everyone if name in lookups}
        inquiry = Inquiry(lookups=sorted({*unasked, *box.found}), scope=scope)
        tx.work(Consult(id=tx.next_id(), inquiry=inquiry))
        return True
    box.is_consulted = False
    return False


def consulted(tx: Transition, event: events.Consulted) -> None:
    if not tx.accept(event.effect):
        return
    box = tx.run.ballot
    box.is_consulted = True
    box.found = {name: list(people) for name, people in event.findings.found.items()}
    if event.findings.found:
        tx.record("looked_up", found=dict(event.findings.found))
    if event.findings.standing is not None:
        standing.take_stock(tx, event.findings.standing, event.people)


def before_sending(tx: Transition) -> Inquiry:
    box = tx.run.ballot
    return Inquiry(lookups=sorted(box.found), scope=box.standing[0].scope if box.standing else None)


def refresh(tx: Transition, event: events.CallStarting) -> None:
    """Whatever the worker has not confirmed no longer counts."""
    box, findings = tx.run.ballot, event.findings
    found = {name: list(people) for name, people in findings.found.items()}
    if found != box.found:
        tx.record("looked_up", found=found)
    box.found, box.is_consulted = found, False
    if relied_on := [each.cited() for each in box.standing]:
        still = [each for each in findings.standing or () if each.cited() in relied_on]
        standing.take_stock(tx, still, event.people)
