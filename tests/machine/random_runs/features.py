"""The features that the manual describes, and how to tell that a run has really met each."""

from engine.machine import effects, events

#: By its sign: a record, `post:` a notice, `work:` an effect, `ask:` a card or `press:` a button.
_SIGNS = {
    "child_finished": "child that finished",
    "step_jumped": "goto",
    "step_skipped": "skipped step",
    "step_retrying": "retry_policy",
    "step_woken": "wait that ended",
    "schema_checked": "schema",
    "retrieved": "memory",
    "purchased": "purchase",
    "looked_up": "lookup",
    "reminded": "reminder",
    "escalated": "escalation",
    "expired": "question that expired",
    "voted": "vote short of a quorum",
    "item_rejected": "item rejected",
    "item_failed": "item failed beside others",
    "held_back": "call held at the last moment",
    "write_unknown": "unknown outcome",
    "write_not_sent": "started write that was not sent",
    "standing_began": "standing approval given",
    "key_taken": "key taken",
    "key_awaited": "key awaited",
    "closing": "Cancel that waits for writes or clean-up",
    "forced": "Cancel by force",
    "retried": "Retry",
    "handed_over": "model started a skill",
    "summed_up": "transcript summed up",
    "replied": "ask answered",
    "said": "message",
    "post:dispatch": "post to a destination",
    "post:at_work": "slow model",
    "work:proceed": "pause for other runs",
    "work:search": "search of tools",
    "work:people": "people looked up",
    "ask:inputs": "inputs asked",
    "ask:sign_in": "sign-in asked",
    "press:Edit": "Edit",
    "press:Edit one by one": "Edit one by one",
    "press:Choose": "Choose",
    "press:Reject": "Reject",
    "press:Revise": "Revise",
    "press:Run": "Run",
    "press:It happened": "It happened",
    "press:Run it again": "Run it again",
    "vote_lapsed:they are not an approver now": "vote lapsed: not an approver",
    "vote_lapsed:they are no longer in the directory": "vote lapsed: left",
    "vote_lapsed:it is older than the approval's timeout": "vote lapsed: too old",
    "standing_ended:None": "standing approval: End it",
    "standing_ended:its rule has changed": "standing approval: its rule changed",
    "standing_ended:a voter no longer qualifies": "standing approval: a voter left",
    "withdrawn:Its step ran out of time.": "child out of time",
    "ended:completed": "ending: completed",
    "ended:failed": "ending: failed",
    "ended:cancelled": "ending: cancelled",
    "ended:rejected": "ending: rejected",
    "ended:expired": "ending: expired",
    "ended:abort_option": "ending: abort option",
}
#: The events that count once they have had an effect.
_EVENTS = {
    events.RulesChanged: "rules changed under a card",
    events.SignedIn: "signed in",
    events.SetAside: "job set aside",
    events.Undeliverable: "card undeliverable",
    events.Replaced: "run replaced",
    events.StandingLapsed: "standing approval: card told by another run",
}
_STEP_TYPES = ("llm", "tool", "confirmation", "skill", "wait", "message", "ask", "fail")
_CALLS = {
    "write": lambda case, needed: case.is_write,
    "write with approval lifted": lambda case, needed: case.is_write and not case.needed(),
    "write of a model": lambda case, needed: case.is_write and case.step["type"] == "llm",
    "write of a child": lambda case, needed: case.is_write and len(case.steps) > 1,
    "write of a grandchild": lambda case, needed: case.is_write and len(case.steps) > 2,
    "write of a clean-up": lambda case, needed: any(step.get("always") for step in case.steps),
    "write of an item": lambda case, needed: case.is_write and "for_each" in case.step,
    "write of a file sink": lambda case, needed: "filePath" in case.arguments,
    "write of a gateway call": lambda case, needed: case.chain == ["#put"],
    "write of a hook's run": lambda case, needed: case.is_write and case.asker.requester == "hook",
    "write of a skill that a model chose": lambda case, needed: case.is_write and case.asker.via,
    "write sent a second time": lambda case, needed: case.is_repeat,
    "write edited": lambda case, needed: case.editors,
    "write edited by someone not named": lambda case, needed: case.has_strange_editor,
    "approved read": lambda case, needed: needed and not case.is_write,
    "personal read steered by others": lambda case, needed: case.is_steered_by_others,
    "condition true": lambda case, needed: any("if" in r and case.truth(r) for r in case.matching),
    "condition in doubt": lambda case, needed: case.is_in_doubt,
    "approval in stages": lambda case, needed: any(len(stages) > 1 for stages in needed),
    "approval by a quorum": lambda case, needed: "'quorum': 2" in str(needed),
    "approval by a lookup": lambda case, needed: "manager" in str(needed),
    "approval by a picked person": lambda case, needed: "{{" in str(needed),
    "approval of a grave step": lambda case, needed: needed and case.is_grave,
    "approval of a critical step": lambda case, needed: case.step.get("impact_level") == "critical",
    "rule on impact": lambda case, needed: any("impact" in rule for rule in case.asking),
    "run_by": lambda case, needed: case.asker.run_by(case.chain, case.tool),
    "rule inherited from a choosing skill": lambda case, needed: any(
        set(rule.get("skills", case.chain)).isdisjoint(case.chain) for rule in case.asking
    ),
}
_COVERED = {
    "covered by a standing approval": lambda case, needed: True,
    "covered, and another rule asked": lambda case, needed: needed,
    "covered read": lambda case, needed: not case.is_write,
    "covered call of a token": lambda case, needed: case.asker.requester == "agent",
}
#: Those that the world and the referee note themselves.
_NOTED = (
    *("denied write", "denied read", "edit denied", "lookup failed", "approval of a start"),
    *("writes in parallel", "late result of a write", "Cancel during a write", "failed clean-up"),
    *("shared card", "proposal", "answer in words", "vote from a linked account"),
    *("turn", "chain of hand-overs", "hand-over repeated", "result replayed to its owner"),
    *("token's run", "scheduled run", "start skipped for its key"),
    *("repeated event", "repeated job", "stale press", "store and load", "format 1 closing"),
)
ALL = (
    *(f"step: {name}" for name in _STEP_TYPES),
    *_CALLS,
    *_COVERED,
    *_SIGNS.values(),
    *_EVENTS.values(),
    *_NOTED,
)


def of_call(case, needed, is_covered):
    tests = _CALLS | _COVERED if is_covered else _CALLS
    return {name for name, test in tests.items() if test(case, needed)}


def of_answer(card, label, answer):
    traits = {
        _SIGNS.get(f"press:{label}"): True,
        "shared card": card.more_calls,
        "proposal": card.proposal is not None,
        "answer in words": answer.in_words,
        "vote from a linked account": answer.person.surface == "teams",
    }
    return {name for name, has in traits.items() if name and has}


def of_event(event, before, made, steps):
    signs, found = [], {_EVENTS.get(type(event))} if made else set()
    if isinstance(event, events.Cancelled) and before.awaits_write:
        found.add("Cancel during a write")
    for effect in made:
        if isinstance(effect, effects.Record):
            signs += [effect.what, f"{effect.what}:{effect.detail.get('reason')}"]
            step = steps.get(effect.step)
            if step and effect.what == "step_started":
                found.add(f"step: {step['type']}")
            elif step and step.get("always") and effect.what in ("step_failed", "step_skipped"):
                is_unmet = str(effect.detail.get("reason")).startswith('step "')
                found.add(None if is_unmet else "failed clean-up")
        elif isinstance(effect, effects.Post):
            notice = effect.notice
            is_card = notice.kind == "question"
            signs.append(f"ask:{notice.question.kind}" if is_card else f"post:{notice.kind}")
        elif hasattr(effect, "kind"):
            signs.append(f"work:{effect.kind}")
    return {*found, *map(_SIGNS.get, signs)} - {None}
