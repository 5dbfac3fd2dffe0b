"""Checking votes and open questions against the present time, directory and rules."""

from engine.approvals import gate
from engine.machine import access
from engine.machine.effects import Remark
from engine.machine.events import People
from engine.machine.questions import polls, standing, verdicts
from engine.machine.questions.model import POLLED, Question, Vote
from engine.machine.transition import RunFailure, Transition


def drop_lapsed_votes(tx: Transition, people: People | None = None) -> bool:
    """Whether any vote has stopped counting. The thread is told whose, and why."""
    box, people = tx.run.ballot, people or {}
    counting = polls.tally(tx) if box.votes else None
    if not (counting and counting.requirements):
        return False
    kept: list[Vote] = []
    named = {name for stages in counting.requirements for each in stages for name in each.everyone}
    present = [people.get(vote.person.key, vote.person) for vote in box.votes]
    voters = list(filter(None, present))
    for vote, person in zip(box.votes, present, strict=True):
        lifetime = person and counting.lifetime(person, voters, tx.rules.question_timeout)
        if person is None:
            why = "they are no longer in the directory"
        elif not lifetime and named.intersection(tx.rules.roster.lookups):
            why = "the approvers are looked up and asked anew"
        elif not (lifetime and access.is_admitted(person, tx.rules)):
            why = "they are not an approver now"
        elif tx.now - (vote.at or tx.visit.started_at) > lifetime:
            why = "it is older than the approval's timeout"
        else:
            kept.append(vote.model_copy(update={"person": person}))
            continue
        tx.record("vote_lapsed", by=[vote.person], reason=why)
        tx.post(Remark(text=f"The vote of {vote.person.name} no longer counts: {why}."))
    has_lapsed, box.votes = len(kept) < len(box.votes), kept
    if has_lapsed:
        box.deadlines = []
    return has_lapsed


def check_requester(tx: Transition, people: People | None = None) -> None:
    """Fail the run unless its requester may make the call under way."""
    run, pending = tx.run, tx.pending_call
    if not (pending and pending.call):
        return
    now = (people or {}).get(run.acting.key, run.acting)
    if run.owner:
        # Their name is the token's `owner`, which the directory's must not replace.
        run.owner = (now or run.owner).model_copy(update={"name": run.owner.name})
    else:
        run.requester = now or run.requester
    if now is None and gate.run_by(tx.chain, tx.rules, pending.call.tool):
        raise RunFailure(f"{run.acting.name}, who started it, is no longer in the directory.")
    if reason := access.why_not_run(
        run.requester, tx.chain, tx.rules, pending.call.tool, run.owner
    ):
        raise RunFailure(reason)


def follow_rules(tx: Transition, question: Question, people: People) -> None:
    """Withdraw a question that would now be asked otherwise, so that it is asked anew."""
    if question.kind not in POLLED:
        return
    if question.kind == "approval":
        check_requester(tx, people)
        if reason := verdicts.denial(tx, tx.pending_call):
            tx.stop_waiting(reason)
            return
    # A write that needs no vote any more still waits for one: nobody has asked for it since.
    if not polls.tally(tx).requirements:
        return
    has_lapsed = drop_lapsed_votes(tx, people)
    if has_lapsed or not (
        polls.is_current(tx, question) and standing.is_offer_current(tx, question)
    ):
        if not polls.needs(tx):
            # For the same reason, votes that have only now become enough settle nothing.
            tx.run.ballot.votes = []
        tx.stop_waiting(polls.RULES_CHANGED)
