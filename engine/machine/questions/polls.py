"""Questions that are settled by votes: who is asked, where, and until when."""

import hashlib
from collections.abc import Sequence

from engine.approvals import gate
from engine.approvals.tally import Need, Tally
from engine.machine import ending, flow
from engine.machine.effects import Nudge, QuestionCard
from engine.machine.questions import outcomes, rejections
from engine.machine.questions.model import Poll, Question, Settlement, Vote
from engine.machine.questions.requirements import required
from engine.machine.run import Ending
from engine.machine.transition import RunFailure, Transition
from engine.people import Person
from engine.refusal import Refused
from engine.skills.terms import ANYONE, DM, REQUESTER, Approval, Route, stages_of
from engine.suggest import suggest_or_list
from engine.tools.types import ToolResult

RULES_CHANGED = "The rules have changed, so it is asked again."


def tally(tx: Transition) -> Tally:
    """What is required now, by the rules in force."""
    return tx.run.tally(tx.rules.roster, required(tx), tx.run.ballot.escalated)


def needs(tx: Transition, choice: int | None = None) -> list[Need]:
    """What a choice still needs. By default, the one that was last voted for."""
    box = tx.run.ballot
    if choice is None:
        choice = box.votes[-1].choice if box.votes else 0
    return tally(tx).count(box.voters(choice))[0]


def were_asked(question: Question, current: Sequence[Need]) -> bool:
    """The next stage, or a rule that is new, has its own people, places and time."""
    asked = [need.terms for need in question.poll.asked] if question.poll else []
    return all(need.terms in asked for need in current)


def is_current(tx: Transition, question: Question) -> bool:
    """Whether the same people would be asked now, in the same places and on the same terms."""
    current, poll = needs(tx), question.poll
    if poll is None:
        return _is_open_to_all(question, current)
    return (
        [need.terms for need in current] == [need.terms for need in poll.needs]
        and poll.members in (None, _members(tx, poll.asked))
        and poll.to.items() <= tx.rules.destinations.items()
        and not tally(tx).unreachable()
    )


def _is_open_to_all(question: Question, current: Sequence[Need]) -> bool:
    terms = [need.terms for need in current]
    return question.is_open_to_tokens and terms == [Approval(approvers=(ANYONE,))]


def _members(tx: Transition, asked: Sequence[Need]) -> str:
    members = tx.rules.roster.expand(name for need in asked for name in need.terms.everyone)
    lookups = [tx.rules.lookups.get(name) for name in sorted(tx.run.ballot.found)]
    return hashlib.blake2b(repr([*sorted(members), *lookups]).encode(), digest_size=6).hexdigest()


def open_poll(tx: Transition, question: Question) -> None:
    """Give a new question its voters, places and times."""
    run, counting = tx.run, tally(tx)
    if reason := counting.unreachable():
        raise RunFailure(reason + gate.about_admins(tx.step, counting.requirements, tx.rules))
    # One that is already settled goes wherever it would have been asked.
    current = counting.count([])[0] if question.settled else needs(tx)
    question.is_open_to_tokens = question.kind == "confirmation" and not tx.step.approval
    if _is_open_to_all(question, current):
        return
    terms = [need.terms for need in current]
    poll = question.poll = Poll(asked=current, needs=current, votes=list(tx.run.ballot.votes))
    poll.members = _members(tx, current)
    for name in dict.fromkeys(stage.to for stage in terms if stage.to):
        if name == DM:
            poll.direct = True
        elif place := tx.rules.destinations.get(name):
            poll.to[name] = place
        else:
            hint = suggest_or_list(name, [*tx.rules.destinations, DM])
            raise RunFailure(f'There is no destination "{name}" in the configuration.{hint}')
    if not (tx.is_attended or poll.to or question.is_open_to_tokens):
        # A token's run has no thread that people could see.
        poll.direct = True
    run.destinations = sorted({*run.destinations, *(p.conversation_key for p in poll.to.values())})
    if question.kind != "confirmation" or tx.step.approval:
        _admit(tx, current)
    box = tx.run.ballot
    # One requirement's next stage must not restart another's clock.
    running = [(at, t) for at, t in box.deadlines if box.votes and t in terms]
    box.deadlines = running + [(tx.now + t.timeout, t) for t in terms if t.timeout]
    if deadline := min((at for at, _ in box.deadlines), default=None):
        question.expires_at, poll.times_out = min(deadline, question.expires_at), True
    poll.remind_at = min((tx.now + t.remind_after for t in terms if t.remind_after), default=None)
    poll.escalations = [
        (tx.now + t.escalate.after, t)
        for t in terms
        if t.escalate and t.without_message not in box.escalated
    ]


def _admit(tx: Transition, current: Sequence[Need]) -> None:
    """From now on these people may see, cancel and retry the run."""
    named = {name for need in current for name in need.approvers} - {ANYONE, REQUESTER}
    tx.run.approvers = sorted({*tx.run.approvers, *named})


def cast(tx: Transition, vote: Vote, *, after_lapse: bool) -> list[Need]:
    """Add a vote, in place of that person's last. Returns what its choice still needs.

    `after_lapse`, an earlier stage may be open again, and the vote is kept for its turn.
    """
    box, counting = tx.run.ballot, tally(tx)
    before, filled = counting.count(box.voters(vote.choice))
    others = [v for v in box.votes if not counting.roster.same(v.person, vote.person)]
    box.votes = [*others, vote]
    after, now_filled = counting.count(box.voters(vote.choice))
    if before and now_filled <= filled and not after_lapse:
        raise Refused("Your vote is already counted. It now takes someone else's.")
    if counting.is_needed_later(vote.person, [v.person for v in others if v.choice == vote.choice]):
        raise Refused(
            "One person fills only one stage, and a later one cannot do without you. "
            "Leave this one to someone else."
        )
    return after


def show_votes(tx: Transition, question: Question, current: list[Need]) -> None:
    if question.poll:
        question.poll.needs, question.poll.votes = current, list(tx.run.ballot.votes)
        _admit(tx, current)
        tx.edit(QuestionCard(question=question.model_copy(deep=True)))


def nudge(tx: Transition, question: Question, poll: Poll) -> None:
    """Remind or escalate, if it is time."""
    if poll.remind_at and poll.remind_at <= tx.now:
        poll.remind_at = None
        tx.record("reminded")
        tx.post(Nudge(question=question.model_copy(deep=True)))
    if due := [stage for at, stage in poll.escalations if at <= tx.now]:
        poll.escalations = [(at, stage) for at, stage in poll.escalations if at > tx.now]
        tx.run.ballot.escalated += [stage.without_message for stage in due]
        widened = [
            need.model_copy(update={"approvers": need.terms.everyone})
            if need.terms in due
            else need
            for need in poll.needs
        ]
        show_votes(tx, question, widened)
        tx.record("escalated", approvers=poll.approvers)
        tx.post(Nudge(question=question.model_copy(deep=True), escalated=True))


def on_reject(tx: Transition) -> Route | None:
    """The operator's wins, since their requirements come first."""
    counting = tally(tx)
    asking = [need.terms for need in needs(tx)]
    for stages in counting.requirements:
        stage = next((stage for stage in stages if stage in asking), stages[-1])
        if route := stage.on_reject:
            ids = [step.id for step in tx.skill.steps]
            return route if route.goto_step in (None, *ids) else Route(action="abort")
    return None


def expiry(tx: Transition) -> Settlement:
    reason = "The time ran out before there were enough votes." if tx.run.ballot.votes else None
    return Settlement(how="expired", reason=reason)


def reject(tx: Transition, settlement: Settlement) -> None:
    """A rejection or an expiry. Neither is a failure, so `on_error` has no say."""
    route, pending, question = on_reject(tx), tx.pending_call, tx.run.question
    tx.close_question(settlement)
    if question and any(choice.verb == "pick" for choice in question.choices):
        card, is_sent_back = tx.visit.on_card(question), bool(settlement.by and settlement.reason)
        for position in card:
            rejections.note(tx, position, settlement.how, settlement.by)
        if not (is_sent_back or rejections.are_all(tx) or rejections.is_policy_routed(tx)):
            rejections.drop(tx, card, list(card), settlement)
            return
    decide(tx, settlement.how, settlement.by, settlement.reason)
    if route is None and pending and pending.by_model:
        outcomes.tell_unsent(tx, settlement.describe())
        pending.unsent = "rejected"
        text = f"This call was not approved, and did not run. {settlement.describe()}"
        pending.result = ToolResult(text=text, is_error=True)
    elif route is None or route.action == "abort":
        by = settlement.by[0] if settlement.by else None
        ending.end_run(tx, Ending(reason="rejected" if by else "expired", by=by))
    else:
        flow.move_past(tx, "skipped", route, reason=settlement.describe())


def decide(tx: Transition, decision: str, by: Sequence[Person], reason: str | None = None) -> None:
    """What templates read as `approvals.<step id>`."""
    pending, box = tx.pending_call, tx.run.ballot
    voters = [vote.person for vote in box.votes] if decision == "expired" else by
    tx.frame.approvals[tx.step.id] = {
        "decision": decision,
        "by": by[-1].brief() if by else None,
        "voters": [person.brief() for person in voters],
        "votes": {
            option.label: [person.brief() for person in box.voters(position)]
            for position, option in enumerate(tx.step.options)
        },
        "reason": reason,
        "params": pending.call.arguments if pending and pending.call else None,
    }
    if is_for_each_call(tx):
        rejections.note(tx, tx.visit.position, decision, by)
        rejections.publish(tx)


def is_for_each_call(tx: Transition) -> bool:
    """Whether approvers can choose among the step's calls. A policy's `each` can allow it too."""
    if not (tx.step.facts.is_call and tx.visit.items and tx.visit.calls):
        return False
    stages = (stage for each in (stages_of(tx.step.approval), *required(tx)) for stage in each)
    return bool(tx.visit.decisions) or any(stage.each for stage in stages)
