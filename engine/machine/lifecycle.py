"""The seven steps of every run, and of every skill that it calls.

1. Validate the inputs             `open_frame`, and `prepare` for those that must be asked for
2. Check entitlement and credits   `prepare`; the limit again before each model call, `check_limit`
3. Retrieve memory                 `prepare`
4. Select the model                `select_model`
5. Run within permissions          `stepping.py`, held to `check_permitted`
6. Validate the output             `validate_output`; a mismatch fails the run, and still costs
7. Record the use                  `charge`, in the same commit as each call's result

Balances and budgets are shared between runs, so `state/ledger.py` checks those: at the start, and
before each model call.
"""

from typing import Any

from engine.approvals import gate
from engine.approvals.policies import matches
from engine.credits import show
from engine.machine import ending, events, flow, questions
from engine.machine.effects import Purchase, Query, Retrieve
from engine.machine.run import Choice, Ending, Frame, Settlement
from engine.machine.turn import RunFailure, StepFailure, Turn
from engine.models.types import Spend
from engine.people import Person
from engine.refusal import Refused
from engine.skills import inputs
from engine.skills.model import Skill
from engine.tools.fitting import mismatches

_BUY = [Choice(label="Buy", tone="primary"), Choice(label="Cancel", verb="reject", tone="danger")]


def open_frame(skill: Skill, given: dict[str, Any], can_ask: bool) -> Frame:
    """A program is refused what a person would be asked for."""
    values, to_ask = inputs.prepare(skill.inputs, given)
    lacking = [field.name for field in to_ask if field.name not in values]
    if lacking and not can_ask:
        raise Refused(" ".join(f'The input "{name}" is required.' for name in lacking))
    return Frame(inputs=values, missing=[field.name for field in to_ask] if can_ask else [])


def is_prepared(turn: Turn) -> bool:
    frame = turn.frame
    return not (frame.missing or turn.run.owed or (turn.skill.memory and frame.memory is None))


def prepare(turn: Turn) -> None:
    """Ask for the next thing that must come before the first step."""
    run = turn.run
    if turn.frame.missing:
        questions.ask_for_inputs(turn)
    elif run.owed and not run.buying:
        prices = "\n".join(f"- {price.describe()}" for price in run.owed)
        questions.ask(turn, "price", f"This is paid from your balance:\n\n{prices}", _BUY)
    elif run.owed:
        turn.work(Purchase(id=turn.next_id(), prices=run.owed))
    else:
        turn.work(Retrieve(id=turn.next_id(), queries=_queries(turn)))


def take_price(turn: Turn, choice: Choice, person: Person) -> None:
    flow.close_question(turn, Settlement(how="answered", label=choice.label, by=[person]))
    if choice.verb == "reject":
        ending.end_run(turn, Ending(reason="abort_option", by=person))
    else:
        turn.run.buying = True


def purchased(turn: Turn, event: events.Purchased) -> None:
    """Recorded even if the run was cancelled meanwhile, since the credits are gone."""
    turn.accept(event.effect)
    if turn.run.owed:
        prices = [price.model_dump() for price in event.paid]
        turn.record("purchased", by=[turn.run.requester], prices=prices)
        turn.run.owed = []


def _queries(turn: Turn) -> list[Query]:
    skill, queries = turn.skill, []
    for wanted in skill.memory:
        check_permitted(turn, "memory", wanted.collection)
        if reason := gate.why_not_read(wanted.collection, turn.chain, turn.rules):
            raise RunFailure(reason)
        text = turn.render(wanted.query, "memory query")
        queries.append(Query(collection=wanted.collection, text=text, limit=wanted.limit))
    return queries


def retrieved(turn: Turn, event: events.Retrieved) -> None:
    if turn.accept(event.effect):
        turn.frame.memory = dict(event.passages)
        turn.record("retrieved", passages=turn.frame.memory)


def check_limit(turn: Turn) -> None:
    """A caller's limit covers its children. No `on_error` moves past it."""
    for frame in turn.run.frames:
        skill = turn.skill_of(frame)
        spent = turn.run.usage.credits - (frame.usage_before.credits if frame.usage_before else 0)
        if skill.limits.credits is not None and spent >= skill.limits.credits:
            raise RunFailure(
                f"{skill.id} has used {show(spent)}, and its limits.credits is "
                f"{skill.limits.credits:g}. Raise that, and start it again."
            )


def select_model(turn: Turn) -> dict[str, Any]:
    """A step's own model comes first, then the skill's mode, then its default."""
    skill, step = turn.skill, turn.step
    return {"model": skill.model_for(step), "mode": skill.mode_for(step)}


def check_permitted(turn: Turn, kind: str, *names: str) -> None:
    """`names` are the names of one thing. Without `permissions`, whatever the steps name is."""
    permissions = turn.skill.permissions
    if permissions and not any(matches(name, getattr(permissions, kind)) for name in names):
        raise RunFailure(
            f"{names[0]} is not under permissions.{kind} in {turn.skill.id}, so it is refused."
        )


def validate_output(turn: Turn) -> Any:
    output = turn.skill.output
    data = turn.frame.outputs if output.data is None else turn.evaluate(output.data, "output.data")
    if output.json_schema is not None:
        faults = mismatches(data, output.json_schema)
        turn.record("schema_checked", skill=turn.skill.id, matches=not faults)
        if faults:
            raise StepFailure(f"Its data does not match output.schema. {' '.join(faults)}")
    return data


def charge(turn: Turn, effect: int, spend: Spend | None) -> None:
    """Once for each call, also if it failed or the run no longer waits for it."""
    skill = turn.run.model_calls.pop(effect, None)
    if skill and spend:
        usage = turn.run.usage
        usage.model_calls += 1
        usage.tokens += spend.tokens
        usage.credits = round(usage.credits + spend.credits, 6)
        turn.record("charged", skill=skill, **spend.model_dump())
