"""Who may start, see, answer, cancel and retry, on every surface."""

from collections.abc import Sequence

from engine.approvals import gate
from engine.approvals.rules import API, KEPT_APART, OWN_RUNS_ONLY, Rules
from engine.approvals.tally import Need, Tally
from engine.machine.run import Choice, Question, Run
from engine.people import Person, Place
from engine.refusal import Refused
from engine.skills.terms import REQUESTER
from engine.skills.wildcards import matches
from engine.tools.types import Tool


def check_admitted(person: Person, rules: Rules) -> None:
    if person.outside and person.outside not in rules.allow_external:
        raise Refused(
            "People from another workspace or organisation cannot use this bot. "
            f"Its operator can allow yours by adding {person.outside} to allow_external."
        )


def why_not_run(
    person: Person, chain: Sequence[str], rules: Rules, tool: Tool | None = None
) -> str | None:
    token = rules.tokens.get(person.id)
    if person.surface == API and not (token and matches(chain[0], token.skills)):
        return f"This token may not start {chain[0]}. Its operator can add that to its skills."
    for principals in gate.run_by(chain, rules, tool):
        if not rules.roster.includes(principals, person, person):
            what = f"call {tool.name}" if tool else f"run {chain[-1]}"
            return f"Only {', '.join(principals)} may {what}. Ask one of them to."
    return None


def may_see(run: Run, person: Person, place: Place, rules: Rules) -> bool:
    return _is_posted_in(run, place) or _is_party(run, person, run.approvers, rules)


def check_may_manage(run: Run, person: Person, rules: Rules) -> None:
    check_admitted(person, rules)
    if not _is_party(run, person, [*run.approvers, *rules.admins], rules):
        raise Refused(
            f"Only {run.requester.name}, who started this run, its approvers and admins can "
            "cancel or retry it."
        )


def check_may_answer(
    run: Run,
    question: Question,
    choice: Choice,
    tally: Tally,
    needs: Sequence[Need],
    person: Person,
    place: Place,
) -> None:
    """`needs` is what the question still needs, by the rules now in force."""
    roster = tally.roster
    is_requester = roster.same(person, run.requester)
    if not shares_world(run, person):
        raise Refused("A run in the terminal or the local chat is answered only where it started.")
    if person.surface == API and not (is_requester and question.is_open_to_tokens):
        raise Refused("A token cannot vote. A person must answer this question, in chat.")
    if question.kind in ("inputs", "price"):
        if not is_requester:
            what = "give its inputs" if question.kind == "inputs" else "pay for it"
            raise Refused(f"Only {run.requester.name}, who started this run, can {what}.")
        return
    if is_requester and choice.verb == "reject":
        return
    by_name = not _is_posted_in(run, place)
    if not any(tally.qualifies(need, person, by_name=by_name) for need in needs):
        if any(tally.qualifies(need, person) for need in needs):
            raise Refused("This can be answered only in the conversation where it was asked.")
        who = " and ".join(describe(need, run.on_behalf_of or run.requester) for need in needs)
        own = "You cannot approve your own request. " if is_requester else ""
        raise Refused(f"{own}Only {who} may vote on this.")
    if tally.identity_matters:
        voters = [vote.person for vote in question.poll.votes] if question.poll else []
        for other in (*tally.selves, *voters):
            if not roster.can_tell_apart(person, other):
                raise Refused(
                    f"I cannot tell whether you and {other.name} are one person, as your accounts "
                    "are on different platforms and are not both linked. Ask the operator to add "
                    "you both under people in the configuration; whoami prints the id."
                )


def describe(need: Need, requester: Person) -> str:
    names = [requester.name if name == REQUESTER else name for name in need.approvers]
    but = "" if need.terms.allow_self else f" (not {requester.name})"
    return ", ".join(names) + but


def shares_world(run: Run, person: Person) -> bool:
    surfaces = {person.surface, run.requester.surface}
    return len(surfaces) == 1 or surfaces.isdisjoint(KEPT_APART)


def _is_party(run: Run, person: Person, principals: Sequence[str], rules: Rules) -> bool:
    if person.surface in OWN_RUNS_ONLY or not shares_world(run, person):
        return person.key == run.requester.key
    return rules.roster.includes([REQUESTER, *principals], person, run.requester)


def _is_posted_in(run: Run, place: Place) -> bool:
    return place.conversation_key in (run.place.conversation_key, *run.destinations)
