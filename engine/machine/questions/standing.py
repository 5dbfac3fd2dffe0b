"""Approving for a while: which rules allow it for a call, and which are already met that way."""

import hashlib
import json
from typing import Any

from engine.approvals.policies import Policy
from engine.approvals.rules import API
from engine.machine import access, events
from engine.machine.effects import Covered, Keep, QuestionCard
from engine.machine.questions import terms, verdicts
from engine.machine.questions.model import Choice, Question, Standing
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall
from engine.people import Person, Place
from engine.refusal import Refused
from engine.skills.terms import stages_of

_RULE_CHANGED = "its rule has changed"


def rules_for(tx: Transition) -> list[Policy]:
    """Those whose `standing` can cover the call under way."""
    pending = tx.pending_call
    if not (tx.rules.standing and pending and pending.call) or pending.sent or pending.editors:
        return []
    # A run of format 1 has not counted its sendings.
    if any(each.lost for effect, each in tx.run.sendings.items() if effect in pending.effects):
        return []
    judged, tool = verdicts.on(tx, pending.call), pending.call.tool
    is_grave = any(step.needs_approval or step.run_mode == "propose" for step in tx.steps)
    if is_grave or judged.doubts or judged.denial or tx.run.go_ahead != "given":
        return []
    impacts, skills = [step.impact_level for step in tx.steps], [*tx.rules.via, *tx.chain]
    return [
        rule
        for rule in judged.rules.policies
        if rule.standing and rule.covers(tool.name, tool.read_only, impacts)
        if rule.restricts(skills)
    ]


def scope(tx: Transition) -> str:
    """Names the tool, the skills, the requester and, unless that is a token, the thread."""
    run, pending = tx.run, tx.pending_call
    assert pending and pending.call and run.thread
    whose = (
        run.requester.key,
        run.owner and run.owner.key,
        run.on_behalf_of and run.on_behalf_of.key,
    )
    thread = None if run.requester.surface == API else run.thread.thread_key
    facts = [pending.call.tool.name, run.via, tx.chain, whose, thread]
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
    """Someone whom only `escalate` names has voted after it, or not for this rule at all."""
    run, needed = tx.run, terms.resolved(tx, [stages_of(rule.approval)])
    admitted = [voter for voter in voters if access.is_admitted(voter, tx.rules)]
    escalated = [stage.without_message for stage in needed[0]]
    counting = run.tally(tx.rules.roster, needed, escalated)
    return not counting.count(admitted)[0]


def take_stock(tx: Transition, stored: list[Standing], people: events.People) -> None:
    """Keep those that still hold. One whose rule or voters have changed is ended for good."""
    box, rules = tx.run.ballot, {rule.digest: rule for rule in rules_for(tx)}
    box.standing = []
    for each in stored:
        voters = [now for voter in each.voters if (now := people.get(voter.key, voter))]
        if each.rule in rules and _is_quorum(tx, rules[each.rule], voters):
            box.standing.append(each.model_copy(update={"voters": voters}))
        elif each.rule in rules:
            _lapse(tx, each, "a voter no longer qualifies")
        elif each.rule not in tx.rules.standing:
            _lapse(tx, each, _RULE_CHANGED)


def _lapse(tx: Transition, each: Standing, reason: str) -> None:
    tx.effects.append(Keep(standing=each, ends=True))
    tx.record("standing_ended", reason=reason, tool=each.tool, **each.cited())


def _unmet(tx: Transition) -> list[Policy]:
    covered = met(tx)
    return [rule for rule in rules_for(tx) if rule.digest not in covered]


def durations(tx: Transition) -> list[float]:
    """What the card offers."""
    return sorted({rule.standing for rule in _unmet(tx) if rule.standing})


def choices(tx: Transition) -> list[Choice]:
    """Whoever approves for a day has also approved for a rule that allows only an hour."""
    found = []
    for seconds in durations(tx):
        rules = [rule for rule in _unmet(tx) if rule.standing and rule.standing <= seconds]
        found.append(
            Choice(
                label=f"Approve for {_in_words(seconds)}",
                verb="approve",
                stands=seconds,
                meets=[rule.digest for rule in rules],
                conditions=[rule.condition for rule in rules],
            )
        )
    return found


def _in_words(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds % size == 0:
            return f"{seconds // size:g} {unit}{'s' * (seconds != size)}"
    return f"{seconds:g} seconds"


def is_offer_current(tx: Transition, question: Question) -> bool:
    return all(rule in tx.rules.standing for choice in question.choices for rule in choice.meets)


def grant(tx: Transition, question: Question, place: Place) -> None:
    """As a call is approved: for each rule whose whole quorum has approved for its time."""
    run, box = tx.run, tx.run.ballot
    if not any(vote.meets for vote in box.votes):
        return
    # `inbox` shows a private copy of a card in any conversation, whose members have not seen it.
    sent_to = list(question.poll.to.values() if question.poll else ())
    if sent_to and all(each.conversation_key != place.conversation_key for each in sent_to):
        place = sent_to[0]
    for rule in {rule.digest: rule for rule in _unmet(tx)}.values():
        stage = terms.resolved(tx, [stages_of(rule.approval)])[0][0]
        counting = run.tally(tx.rules.roster, [(stage,)], box.escalated)
        willing = [vote.person for vote in box.votes if rule.digest in vote.meets]
        if counting.count(willing)[0]:
            continue
        assert question.call and rule.standing
        granted = Standing(
            scope=scope(tx),
            rule=rule.digest,
            tool=question.call.tool.name,
            condition=rule.condition,
            voters=[voter for voter in willing if counting.count([voter])[1]],
            until=tx.now + rule.standing,
            run=run.id,
            question=question.number,
            place=place,
        )
        question.standing.append(granted)
        tx.effects.append(Keep(standing=granted))
        tx.record("standing_began", by=granted.voters, tool=granted.tool, **granted.cited())
    # If the call is asked about again, these votes must not bring back what has been ended.
    box.votes = [vote.model_copy(update={"meets": []}) for vote in box.votes]
    if question.standing:
        run.standing_cards[question.number] = question


def announce(tx: Transition, pending: PendingCall) -> None:
    """As a write is sent."""
    covering = list(met(tx).values())
    if covering and pending.call:
        # Nobody sees a token's thread.
        place = covering[0].place if tx.run.place.surface == API else None
        tx.post(Covered(call=pending.call, standing=covering, place=place))


def cited(tx: Transition) -> dict[str, Any]:
    """For the record of a call that is sent: the approvals that cover it, if any do."""
    found = [e.cited() | {"by": [voter.key for voter in e.voters]} for e in met(tx).values()]
    return {"standing": found} if found else {}


def end(tx: Transition, event: events.StandingEnded) -> None:
    run, person = tx.run, event.person
    access.check_admitted(person, tx.rules)
    card = run.standing_cards.pop(event.question, None)
    left = [each for each in card.standing if each.until > tx.now] if card else []
    has_voted = any(tx.rules.roster.same(person, v) for each in left for v in each.voters)
    if not (has_voted or access.is_party(run, person, tx.rules)):
        raise Refused(f"Only {run.acting.name}, its approvers and admins can end that.")
    if not (card and left):
        raise Refused("That approval has already ended.")
    for each in left:
        tx.effects.append(Keep(standing=each, ends=True))
        tx.record("standing_ended", by=[person], tool=each.tool, **each.cited())
    tx.edit(QuestionCard(question=card.model_copy(update={"standing_ended_by": person})))


def follow_rules(tx: Transition) -> None:
    """End those that were given in this run, under a rule that has changed."""
    for card in list(tx.run.standing_cards.values()):
        for each in card.standing:
            if each.until > tx.now and each.rule not in tx.rules.standing:
                _lapse(tx, each, _RULE_CHANGED)
                show_lapse(tx, each)


def show_lapse(tx: Transition, lapsed: Standing) -> None:
    card = tx.run.standing_cards.get(lapsed.question)
    if card is None or all(each.rule != lapsed.rule for each in card.standing):
        return
    left = [each for each in card.standing if each.rule != lapsed.rule]
    card = card.model_copy(update={"standing": left, "standing_lapsed": True})
    tx.run.standing_cards[card.number] = card
    if not left:
        del tx.run.standing_cards[card.number]
    tx.edit(QuestionCard(question=card))
