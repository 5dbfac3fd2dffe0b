"""Putting one call before the gate, for `explain`. Only a lookup's own read is ever sent."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from engine.approvals.lookups import NobodyFound
from engine.approvals.policies import Policy
from engine.approvals.rules import API
from engine.machine import events
from engine.machine.effects import Inquiry, PrepareCall
from engine.machine.transition import Transition
from engine.people import Person
from engine.refusal import Refused
from engine.review.explanation import Explanation, Match, explained, matches, uses_for
from engine.review.findings import STRANGER
from engine.review.rehearsal import at_the_gate
from engine.review.wording import either, in_words
from engine.skills.conversational import binding, equipped
from engine.skills.inputs import convert
from engine.skills.one_call import inputs_of, skill_for
from engine.skills.terms import listed, stages_of
from engine.suggest import suggest
from engine.tools.types import Call, SignInNeeded
from skillrelay.commands.start import say
from skillrelay.settings import Settings
from skillrelay.wiring import wired
from state.relay import Relay
from state.workers.inquiries import inquire
from state.workers.tool_calls import ToolWork

_RESULTS = {True: "true", False: "false", None: "could not be judged"}


@dataclass(frozen=True)
class Answer:
    """For one step that can make the call."""

    skill: str
    step: str | None
    call: Call
    matches: Sequence[Match]
    explanation: Explanation


async def explain(
    settings: Settings, name: str, given: Mapping[str, str], ref: str | None, who: str | None
) -> list[Answer]:
    async with wired(settings) as app:
        relay = app.relay
        requester = STRANGER if who is None else await _person(relay, who)
        owner = await relay.owner_of(requester)
        owner = owner and _with_address(owner, relay)
        account = relay.account_of(owner or requester) if who else None
        toolbox = relay.toolbox.of(account) if account else relay.toolbox
        try:
            tool = await toolbox.find(name.removeprefix("#"))
        except SignInNeeded as needed:
            raise Refused(_unlisted(needed.server)) from None
        if tool.personal and not account:
            raise Refused(_unlisted(tool.personal))
        lists = {item.name: item for item in inputs_of(tool) if item.type == "array"}
        arguments = {k: convert(lists[k], v) if k in lists else v for k, v in given.items()}
        tools = ToolWork(relay.toolbox, relay.secrets, 0)
        work = PrepareCall(id=0, name=tool.name, arguments=arguments, blind=True)
        prepared = await tools.prepare(work, toolbox)
        if isinstance(prepared, events.CallRefused):
            raise Refused(f"That call would not be made. {prepared.message}")
        assert isinstance(prepared, events.CallPrepared)
        skill = await relay.skill(ref) if ref else skill_for(tool, given)
        skill = equipped(skill, relay.rules.assistant)
        rules = relay.rules.for_run(binding(skill, ()), lifts=True)
        if not (uses := uses_for(skill, tool)):
            raise Refused(f"No step of {skill.id} calls {tool.name}. See: skillrelay check {ref}")
        answers = []
        for use in uses:
            tx = at_the_gate(use, prepared.call, rules, requester, owner)
            step = "/".join(each.id for each in use.steps) if ref else None
            found = await _with_lookups(tx, relay, tools)
            answers.append(Answer(skill.id, step, prepared.call, list(matches(tx)), found))
        return answers


def _unlisted(server: str) -> str:
    return (
        f'"{server}" describes its tools only to someone who has signed in, and conditions need '
        "that description. Give --as a person who has."
    )


async def _person(relay: Relay, who: str) -> Person:
    rules = relay.rules
    if who in rules.tokens and who not in rules.roster.people:
        return Person(surface=API, id=who, name=who)
    try:
        person = await relay.identities.named(who)
    except Refused:
        hint = suggest(who, [*rules.roster.people, *rules.tokens]) or (
            " Give a name from people or api_tokens, an e-mail address, slack:ID or teams:ID."
        )
        raise Refused(f'--as: "{who}" is not one person.{hint}') from None
    return _with_address(person, relay)


def _with_address(person: Person, relay: Relay) -> Person:
    """No directory is asked, so it is the one in `people`."""
    roster = relay.rules.roster
    entry = roster.people.get(roster.account(person))
    if entry is None:
        return person
    # The entry's first account, so that an id and an address of one person give one answer.
    surface, _, id = entry.addresses[0].partition(":")
    account = {"surface": surface, "id": id} if person.surface == "email" and id else {}
    return person.model_copy(update=account | {"email": entry.email})


async def _with_lookups(tx: Transition, relay: Relay, tools: ToolWork) -> Explanation:
    first = explained(tx)
    named = {name for stages in first.needed for stage in stages for name in stage.everyone}
    lookups = sorted(named & relay.rules.lookups.keys())
    if first.outcome != "asked" or not lookups:
        return first
    if tx.run.requester == STRANGER:
        reason = f"Whom {', '.join(lookups)} gives depends on the requester. Add --as PERSON."
        return replace(first, outcome="unknown", reason=reason)
    try:
        findings, _ = await inquire(relay, tools, tx.run, Inquiry(lookups=lookups))
    except NobodyFound as error:
        return replace(first, outcome="refused", reason=relay.secrets.scrub(str(error)))
    tx.run.ballot.found = {name: list(people) for name, people in findings.found.items()}
    return explained(tx)


def print_json(answers: Sequence[Answer]) -> None:
    print(json.dumps([*map(_as_data, answers)], indent=2))


def _as_data(answer: Answer) -> dict[str, Any]:
    found = answer.explanation
    return {
        "skill": answer.skill,
        "step": answer.step,
        "tool": answer.call.tool.name,
        "arguments": answer.call.arguments,
        "read_only": answer.call.tool.read_only,
        "rules": [
            {"policy": m.number, "if": m.rule.condition, "holds": m.holds, "why": m.why}
            for m in answer.matches
        ],
        "outcome": found.outcome,
        "reason": found.reason,
        "lookups": found.found,
        "approvals": [
            [
                {"approvers": stage.first, "quorum": stage.quorum, "allow_self": stage.allow_self}
                | stage.model_dump(mode="json", include={"to", "standing", "escalate"})
                for stage in stages
            ]
            for stages in found.needed
        ],
        "run_by": found.run_by,
    }


def print_lines(answers: Sequence[Answer]) -> None:
    call = answers[0].call
    kind = "read" if call.tool.read_only else "write"
    say(f"{call.tool.name} {json.dumps(call.arguments, ensure_ascii=False)}, a {kind}")
    for answer in answers:
        say(f'\nIn step "{answer.step}" of {answer.skill}:' if answer.step else "\nOn its own:")
        for match in answer.matches:
            condition = " ".join((match.rule.condition or "").split())
            result = f"if {condition}: {_RESULTS[match.holds]}" if condition else "always"
            why = f", as {match.why}" if match.why else ""
            say(f"  Policy {match.number} [{_effect(match.rule)}] {result}{why}")
        if not answer.matches:
            say("  No policy is about this call.")
        for name, people in answer.explanation.found.items():
            say(f"  The lookup {name} gives {', '.join(people)}.")
        say(_conclusion(answer.explanation))


def _effect(rule: Policy) -> str:
    stages = stages_of(rule.approval)
    effects = (
        rule.deny and "deny",
        rule.approval == "none" and "no approval",
        stages and f"approval of {in_words([stages])}",
        rule.run_by and f"run by {either(listed(rule.run_by))}",
    )
    return "; ".join(str(effect) for effect in effects if effect)


def _conclusion(found: Explanation) -> str:
    if found.outcome in ("denied", "refused"):
        opening = "It is denied." if found.outcome == "denied" else "It fails, and is not sent."
        return f"{opening} {found.reason}"
    sentences = ["It is sent with NO approval."]
    if found.needed:
        sentences = [f"It needs the approval of {in_words(found.needed)}."]
    sentences += [f"Only {either(names)} may run it." for names in found.run_by]
    return " ".join(filter(None, [*sentences, found.reason]))
