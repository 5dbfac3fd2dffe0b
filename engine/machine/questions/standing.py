"""Approving for a while: which rules allow it for a call, and which are already met that way."""

import hashlib
import json

from engine.approvals.policies import Policy
from engine.approvals.rules import API
from engine.approvals.tally import Tally
from engine.machine import access, events
from engine.machine.effects import Covered, Keep, QuestionCard
from engine.machine.questions import terms, verdicts
from engine.machine.questions.model import Question, Standing
from engine.machine.run import PendingCall
from engine.machine.transition import Transition
from engine.people import Person, Place
from engine.refusal import Refused
from engine.skills.terms import stages_of


def rules_for(tx: Transition) -> list[Policy]:
    """Those whose `standing` can cover the call under way."""
    pending = tx.pending_call
    if not (pending and pending.call) or pending.was_sent or pending.editors:
        return []
    judged, tool = verdicts.on(tx, pending.call), pending.call.tool
    is_grave = any(step.needs_approval or step.run_mode == "propose" for step in tx.steps)
    if is_grave or judged.doubts or tx.run.go_ahead != "given":
        return []
    impacts, skills = [step.impact_level for step in tx.steps], [*tx.rules.via, *tx.chain]
    return [
        rule
        for rule in judged.rules.policies
        if rule.standing and rule.covers(tool.name, tool.read_only, impacts)
        if rule.restricts(skills)
    ]


def scope(tx: Transition) -> str:
    """Names the tool, the skills, the requester and the thread. A token has only one thread."""
    run, pending = tx.run, tx.pending_call
    assert pending and pending.call and run.thread
    whose = (
        run.requester.key,
        run.owner and run.owner.key,
        run.on_behalf_of and run.on_behalf_of.key,
    )
    facts = [pending.call.tool.name, run.via, tx.chain, whose, run.thread.thread_key]
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=16).hexdigest()


def met(tx: Transition) -> dict[str, Standing]:
    """By the digest of its rule: each standing approval that covers the call now."""
    known = {each.rule: each for each in tx.run.ballot.standing if each.until > tx.now}
    return {
        rule.digest: known[rule.digest]
        for rule in (rules_for(tx) if known else ())
        if rule.digest in known and _is_quorum(tx, rule, known[rule.digest].voters)
    }


def _is_quorum(tx: Transition, rule: Policy, voters: list[Person]) -> bool:
    run, needed = tx.run, terms.resolved(tx, [stages_of(rule.approval)])
    admitted = [voter for voter in voters if access.is_admitted(voter, tx.rules)]
    counting = Tally(needed, run.requester, tx.rules.roster, (), run.on_behalf_of, run.owner)
    return not counting.count(admitted)[0]


def take_stock(tx: Transition, stored: list[Standing], people: events.People) -> None:
    """Keep those that still hold. One whose rule or voters have changed is ended for good."""
    box, rules = tx.run.ballot, {rule.digest: rule for rule in rules_for(tx)}
    in_force = {rule.digest for rule in tx.rules.policies if rule.standing}
    box.standing = []
    for each in stored:
        voters = [now for voter in each.voters if (now := people.get(voter.key, voter))]
        if each.rule in rules and _is_quorum(tx, rules[each.rule], voters):
            box.standing.append(each.model_copy(update={"voters": voters}))
        elif each.rule in rules or each.rule not in in_force:
            tx.effects.append(Keep(standing=each, ends=True))
            tx.record("standing_ended", reason="its rule or its voters changed", **each.cited())


def durations(tx: Transition) -> list[float]:
    """What the card offers."""
    covered = met(tx)
    return sorted({r.standing for r in rules_for(tx) if r.standing and r.digest not in covered})


def grant(tx: Transition, question: Question, place: Place) -> None:
    """As a call is approved: for each rule whose whole quorum has approved for its time."""
    run, covered = tx.run, met(tx)
    for rule in rules_for(tx):
        voters = [vote.person for vote in run.ballot.votes if vote.stands == rule.standing]
        if rule.standing and rule.digest not in covered and voters and _is_quorum(tx, rule, voters):
            granted = Standing(
                scope=scope(tx),
                rule=rule.digest,
                condition=rule.condition,
                voters=voters,
                until=tx.now + rule.standing,
                run=run.id,
                question=question.number,
                place=place,
            )
            question.standing.append(granted)
            tx.effects.append(Keep(standing=granted))
            assert question.call
            tx.record("standing_began", by=voters, tool=question.call.tool.name, **granted.cited())
    if question.standing:
        run.standing_cards[question.number] = question


def announce(tx: Transition, pending: PendingCall) -> list[dict[str, object]]:
    """As a call is sent. Returns the approvals that cover it, for its record."""
    covering = list(met(tx).values())
    if covering and pending.call:
        # Nobody sees a token's thread.
        place = covering[0].place if tx.run.requester.surface == API else None
        tx.post(Covered(call=pending.call, standing=covering, place=place))
    return [each.cited() | {"by": [voter.key for voter in each.voters]} for each in covering]


def end(tx: Transition, event: events.StandingEnded) -> None:
    run, person = tx.run, event.person
    access.check_admitted(person, tx.rules)
    if not access.is_party(run, person, tx.rules):
        raise Refused(f"Only {run.requester.name}, its approvers and admins can end that.")
    if (card := run.standing_cards.pop(event.question, None)) is None:
        raise Refused("That approval has already ended.")
    for each in card.standing:
        tx.effects.append(Keep(standing=each, ends=True))
        tx.record("standing_ended", by=[person], **each.cited())
    tx.edit(QuestionCard(question=card.model_copy(update={"standing_ended_by": person})))
