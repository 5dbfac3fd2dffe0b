"""Approving for a while: what it would cover, what it does cover, and each call that it covered."""

from collections.abc import Iterable, Sequence

from bots.views import call, standing
from bots.views.blocks import (
    Action,
    Block,
    Button,
    Heading,
    Inline,
    Moment,
    Mono,
    Paragraph,
    Row,
    Strong,
    View,
    aside,
    say,
)
from bots.views.call import visible
from engine.approvals.roster import Roster
from engine.approvals.rules import API, TERMINAL
from engine.machine.effects import Covered
from engine.machine.questions.model import Question, Standing
from engine.machine.run import Run
from engine.people import listing
from engine.tools.types import Call

_LAPSED = "An approval for a while that was given here has ended: its rule or its voters changed."


def offers(run: Run, question: Question, roster: Roster) -> list[Paragraph]:
    """What each such button of an open card would cover."""
    needs = question.poll.asked if question.poll else []
    is_shared = any(need.terms.standing and need.terms.quorum > 1 for need in needs)
    return [
        say(
            Strong(choice.label),
            " also covers ",
            *_calls(run, roster, question.call, choice.conditions),
            " The whole quorum must choose it." if is_shared else "",
        )
        for choice in question.choices
        if choice.stands and question.call
    ]


def given(run: Run, question: Question, roster: Roster) -> list[Paragraph]:
    """For a settled card. It stays true once the time is up, when nothing edits the card."""
    ended_by, made = question.standing_ended_by, question.call
    lapsed = [say(_LAPSED)] if question.standing_lapsed else []
    if lapsed and not question.standing:
        return lapsed
    if not (question.standing and made):
        is_approved = question.settled and question.settled.how == "approved"
        was_offered = any(choice.stands for choice in question.choices)
        return [aside("Nothing further is covered.")] if is_approved and was_offered else []
    if ended_by:
        calls = _calls(run, roster, made, [each.condition for each in question.standing])
        return [say(Strong(f"Ended by {ended_by.name}."), " It no longer covers ", *calls)]
    return lapsed + [
        say(
            Strong("Also approved"),
            *_by_until(each),
            ": ",
            *_calls(run, roster, made, [each.condition]),
        )
        for each in question.standing
    ]


def end_buttons(question: Question) -> tuple[Button, ...]:
    is_on = question.standing and not question.standing_ended_by
    return (_end(question.standing[0]),) if is_on else ()


def covered(run: Run, notice: Covered, roster: Roster) -> View:
    words, named = call.heading(notice.call)
    body: list[Block] = [
        Heading(f"Approved in advance: {words.removesuffix('?')}"),
        say("Asked by ", run.requester.name, standing.behind(run, roster)),
        aside(*standing.label(run)),
        *standing.account(run, notice.call, roster),
        *call.exactly(notice.call, named),
    ]
    # One card can have met several rules, and its button ends them all.
    lines: dict[Button, Paragraph] = {}
    for each in notice.standing:
        before = (*lines[_end(each)].parts, "\n") if _end(each) in lines else ()
        lines[_end(each)] = say(*before, "Approved", *_by_until(each), *_origin(run, each))
    title = f"{run.title}: approved in advance"
    if len(lines) > 1:
        return View(title, (*body, *(Row(line, button) for button, line in lines.items())))
    return View(title, tuple(body), tuple(lines.values()), tuple(lines))


def _end(given: Standing) -> Button:
    return Button("End it", Action("end", given.run, given.question))


def _by_until(given: Standing) -> list[Inline]:
    names = listing([voter.name for voter in given.voters])
    return [f" by {names} until ", Moment(given.until)]


def _origin(run: Run, given: Standing) -> list[Inline]:
    return ["."] if given.run == run.id else [", in run ", Mono(given.run), "."]


def _calls(run: Run, roster: Roster, made: Call, conditions: Sequence[str | None]) -> list[Inline]:
    """The rest of a sentence."""
    which = _where(filter(None, conditions)) if all(conditions) else []
    tool = Mono(visible(made.tool.name))
    return [
        "further ",
        tool,
        " calls ",
        *(which or ["with any arguments"]),
        ", ",
        *_whose(run, roster),
    ]


def _where(conditions: Iterable[str]) -> list[Inline]:
    shown = (Mono(visible(text.strip().replace("\n", " "))) for text in dict.fromkeys(conditions))
    return ["where ", *[part for each in shown for part in (" or ", each)][1:]]


def _whose(run: Run, roster: Roster) -> list[Inline]:
    skill: list[Inline] = [] if run.skill.startswith("#") else [" through ", Mono(run.skill)]
    if run.requester.surface == TERMINAL:
        return ["in the rest of this run."]
    if run.is_from_hook:
        return [f"from {run.requester.name}", *skill, "."]
    if run.requester.surface == API:
        whom = f" for {standing.name_of(run.on_behalf_of, roster)}" if run.on_behalf_of else ""
        return [f"from the token {run.requester.name}{whom}", *skill, "."]
    return [f"from {run.requester.name}", *skill, " in the same thread."]
