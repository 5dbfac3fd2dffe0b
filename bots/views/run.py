"""The views of one run: its card, its questions and what it posts in its thread."""

from collections.abc import Sequence
from itertools import groupby
from typing import assert_never

from bots.views import for_a_while, standing, survey
from bots.views.blocks import (
    Action,
    Block,
    Button,
    Heading,
    Inline,
    Markdown,
    Mention,
    Moment,
    Mono,
    Strong,
    Tone,
    View,
    aside,
    say,
    unfolded,
)
from bots.views.markdown import gist
from bots.views.question import question_card, reminder
from engine.approvals.roster import Roster
from engine.approvals.rules import TERMINAL
from engine.machine.effects import (
    AtWork,
    Covered,
    Dispatch,
    Doing,
    Farewell,
    Notice,
    Nudge,
    Outcome,
    QuestionCard,
    Remark,
    Result,
    RunCard,
    Say,
    Written,
)
from engine.machine.run import Ending, Run
from engine.people import Person
from engine.skills.model import Skill

#: A stage takes the first of these that any of its steps has.
_MARKS = {"active": "▶", "failed": "✗", "completed": "✓", "pending": "○", "skipped": "↷"}
_TONES: dict[str, Tone] = {"waiting": "waiting", "completed": "good", "failed": "bad"}
_PARTLY_DONE = "◐"
_STEPS_SHOWN = 12
_SUMMARY_LINES = 3
_SUMMARY_CHARACTERS = 300


def draw(
    skill: Skill,
    run: Run,
    notice: Notice,
    prefix: str,
    called: Sequence[Person] = (),
    *,
    graph: bool = False,
    roster: Roster = standing.NO_ROSTER,
    reader: Person | None = None,
) -> View:
    """`prefix` is what people type before a command on the surface that will show this.

    `reader` is whose own copy of an ask's card it is.
    """
    match notice:
        case RunCard() if run.turn:
            return _opening(skill, run)
        case RunCard():
            return run_card(skill, run, graph=graph, roster=roster)
        case QuestionCard() if reader:
            return survey.own_card(run, notice.question, reader, roster)
        case QuestionCard():
            return question_card(run, notice.question, called, roster)
        case Nudge():
            return reminder(run, notice, called)
        case Result() if run.turn:
            return View(excerpt(gist(notice.text)) or run.title, (Markdown(notice.text),))
        case Result():
            return View(f"{run.title}: {notice.step}", (Markdown(notice.text),))
        case Say():
            return _said(skill, run, notice, called)
        case AtWork(is_over=True):
            return View(run.title, (aside(f"{run.title} · A model was at work."),))
        case AtWork(what=what):
            line = aside(f"{run.title} · A model is at work{f': {what}' if what else '.'}")
            return View(run.title, (line,), buttons=cancel_button(run))
        case Doing():
            return View(run.title, (aside(f"{run.title} · {notice.activity}"),))
        case Remark():
            mention = (Mention(run.requester), " ") if notice.alert else ()
            return View(run.title, (say(*mention, notice.text),))
        case Written():
            done = (
                ("Wrote ", Mono(notice.file.name))
                if notice.file
                else (Mono(notice.tool), " is done.")
            )
            return View(f"{run.title}: written", (say("✓ ", *done),), file=notice.file)
        case Covered():
            return for_a_while.covered(run, notice, roster)
        case Outcome():
            return View(run.title, (say(notice.text),))
        case Dispatch(is_summary=True):
            return View(run.title, (Markdown(notice.text), aside(f"{run.title} · ", Mono(run.id))))
        case Dispatch():
            return View(f"{run.skill} failed", (say(notice.text),), tone="bad")
        case Farewell():
            return _farewell(run, notice, prefix)
        case _:
            assert_never(notice)


def _said(skill: Skill, run: Run, said: Say, called: Sequence[Person]) -> View:
    # A title can quote inputs, which a private run keeps to itself.
    title = skill.name if run.private else run.title
    body: list[Block] = [Markdown(said.text)] if said.text.strip() else []
    if called:
        body.insert(0, say(*[part for one in called for part in (Mention(one), " ")][:-1]))
    if said.place:
        body.append(aside(title) if run.private else aside(f"{title} · ", Mono(run.id)))
    opening = said.text.partition("\n")[0][:_SUMMARY_CHARACTERS]
    return View(("" if opening.startswith("|") else gist(opening)) or title, tuple(body))


def _opening(skill: Skill, run: Run) -> View:
    """For a turn whose message does not stand in the chat where it is answered."""
    words = str(run.frames[0].inputs.get(skill.inputs[0].name) or "")
    title = f"{run.requester.name} to {run.title}"
    return View(title, (aside(title), *([say(words)] if words.strip() else [])))


def run_card(
    skill: Skill, run: Run, *, graph: bool = False, roster: Roster = standing.NO_ROSTER
) -> View:
    """`graph` is whether it has a Graph button."""
    footer = [aside(run.occasion)] if run.occasion else []
    footer += [aside(_progress(skill, run)), say(*_state(skill, run, roster))]
    closing = run.closing.ending if run.closing else None
    if closing and (closing.by or closing.why) and closing != run.ended:
        footer.append(aside(_ending(closing) + ("." if run.ended else ", and cleaning up first.")))
    if run.summary and run.summary.strip():
        footer.append(aside(excerpt(gist(run.summary))))
    return View(
        f"{run.title}, started by {run.requester.name}",
        (Heading(run.title), aside(f"Started by {run.requester.name} · run ", Mono(run.id))),
        tuple(footer),
        _run_buttons(run) + ((Button("Graph", Action("graph", run.id)),) if graph else ()),
        tone=_TONES.get(run.status, "plain"),
    )


def _run_buttons(run: Run) -> tuple[Button, ...]:
    if run.status == "failed" and run.is_resumable:
        return (_retry(run),)
    return cancel_button(run)


def cancel_button(run: Run) -> tuple[Button, ...]:
    """None once the run is ending."""
    return () if run.ended or run.closing else (Button("Cancel", Action("cancel", run.id)),)


def _retry(run: Run, failure: int = 0) -> Button:
    """Without a failure's number, it is for the latest."""
    return Button("Retry", Action("retry", run.id, failure), "primary")


def _state(skill: Skill, run: Run, roster: Roster) -> tuple[Inline, ...]:
    if run.ended:
        step = f' at step "{run.failure.step}"' if run.failure and run.failure.step else ""
        return (Strong(_ending(run.ended) + step),)
    if run.question and run.question.kind == "inputs":
        return (Strong("Waiting"), f" for inputs from {run.requester.name}")
    if run.question and run.question.kind == "sign_in":
        who = standing.name_of(run.acting, roster)
        return (Strong("Waiting"), f" for {who} to sign in to {run.question.server}")
    if run.question and run.question.survey:
        # No count of answers, or each would cost an edit.
        return (Strong("Waiting"), " for answers")
    if run.question:
        what = "approval" if run.question.kind == "approval" else "an answer"
        poll = run.question.poll
        who = standing.needed(run, poll.needs, roster) if poll else ""
        where = f", asked in {', '.join(poll.to)}" if poll and poll.to else ""
        return (Strong("Waiting"), f" for {what}" + (f" from {who}" if who else "") + where)
    if run.queued and run.queued.behind:
        return (Strong("Waiting"), f" for {run.queued.behind.describe()}, which has the same key")
    if run.closing:
        return (Strong("Cleaning up"),)
    if run.sleep_until:
        return (Strong("Paused"), " until ", Moment(run.sleep_until))
    frame = run.frames[0]
    if frame.visit is None:
        # A card's first edit can be long in coming, so this must stay true until the run ends.
        return (Strong("In progress"),)
    if frame.index >= len(skill.steps):
        return (Strong("Running"), ": writing the result")
    current = skill.steps[frame.index]
    return (Strong("Running"), f": {excerpt(current.description or current.name or current.id)}")


def _ending(ending: Ending) -> str:
    by = f" by {ending.by.name}" if ending.by else ""
    return (
        ending.why
        or {
            "completed": "Completed",
            "abort_option": f"Stopped{by}",
            "rejected": f"Rejected{by}",
            "expired": "Ended: nobody answered in time",
            "cancelled": f"Cancelled{by}",
            "failed": "Failed",
        }[ending.reason]
    )


def _progress(skill: Skill, run: Run) -> str:
    """A mark for each step, or for each stage: consecutive steps with the same label."""
    frame, shown, at = run.frames[0], list[str](), 0
    # A new card has no marks, which would be out of date as soon as it was posted.
    is_new = not (frame.steps or run.question or run.ended)
    for _, group in groupby(skill.steps, lambda step: (step.stage, step.stage or step.id)):
        steps = list(group)
        found = [s.status if (s := frame.steps.get(step.id)) else "pending" for step in steps]
        status = next(status for status in _MARKS if status in found)
        if run.ended and status == "active":
            status = "pending"
        wrote = any(step.id in frame.written for step in steps)
        mark = _PARTLY_DONE if status == "skipped" and wrote else _MARKS[status]
        at = len(shown) if skill.index(steps[0].id) <= frame.index else at
        name = steps[0].stage or steps[0].name or steps[0].id
        shown.append(name if is_new else f"{mark} {name}")
    if is_new:
        return " → ".join(shown) if len(shown) <= _STEPS_SHOWN else f"{len(shown)} steps"
    if len(shown) <= _STEPS_SHOWN:
        return "   ".join(shown)
    return f"Step {at + 1} of {len(shown)}:   " + "   ".join(shown[max(0, at - 2) : at + 3])


def excerpt(text: str) -> str:
    whole = "\n".join(line for line in text.splitlines() if line.strip())
    first = "\n".join(whole.splitlines()[:_SUMMARY_LINES])[:_SUMMARY_CHARACTERS]
    return first if first == whole else f"{first} …"


def _farewell(run: Run, farewell: Farewell, prefix: str) -> View:
    ended, summary = farewell.ended, farewell.summary or ""
    title, tone = f"{run.title}: {_ending(ended)}", _TONES.get(ended.status, "plain")
    body: list[Block] = [Markdown(summary)] if summary.strip() else []
    if run.turn and ended.reason == "completed":
        return View(run.title, tuple(body) or (aside(f"{run.title} had nothing to say."),))
    if not farewell.failure:
        # The answered card, or the news of the clean-up, has already said who ended it.
        is_news = ended.reason == "cancelled" and not run.closing
        called = (Mention(run.requester), " ") if farewell.late else ()
        words = _ending(ended if is_news else Ending(reason=ended.reason))
        return View(title, (*body, aside(*called, f"{run.title} · {words}")), tone=tone)
    body.append(say(Strong(run.title), ": ", farewell.failure.describe()))
    if run.place.surface == TERMINAL:
        if run.is_resumable:
            body.append(aside("To go on from there: ", Mono(f"{prefix}retry {run.id}")))
        return View(title, tuple(body), tone=tone)
    body.append(aside("Started by ", Mention(run.requester)))
    if farewell.is_retried:
        return View(title, tuple(body))
    buttons = (_retry(run, farewell.number),) if run.is_resumable else ()
    return View(title, tuple(body), buttons=buttons, tone=tone)


def simplified(view: View) -> View:
    """The same words and buttons with no formatting, for a platform that refused the view."""
    body = (say(b.text) if isinstance(b, Markdown | Heading) else b for b in unfolded(view.body))
    return View(view.title, tuple(body), view.footer, view.buttons)
