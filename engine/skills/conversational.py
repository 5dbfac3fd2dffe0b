"""What makes a skill conversational, and what the configuration's `assistant` gives to one."""

from collections.abc import Sequence

from engine.conversation import ASSISTANT, Assistant
from engine.skills.checks.report import Report
from engine.skills.model import Skill


def check_conversational(skill: Skill, report: Report) -> None:
    if not skill.conversational:
        for position, step in enumerate(skill.steps):
            for key in ("history", "skills"):
                if getattr(step, key):
                    message = f'"{key}" needs a conversation. Add "conversational: true".'
                    report.error(("steps", position, key), message)
        return
    if not skill.inputs or skill.inputs[0].type != "string":
        message = "A conversational skill's first input gets each message, so it must be text."
        report.error(("conversational",), f"{message} Start inputs with {{name: words}}.")
    for position, item in enumerate(skill.inputs[1:], 1):
        if item.prompt or (item.required and item.default is None and not item.chat_source):
            message = (
                f'"{item.name}" is asked for at every message. Give it a default and no prompt.'
            )
            report.warn(("inputs", position), message)


def binding(skill: Skill, via: Sequence[str]) -> list[str]:
    """The other skills whose restrictions bind a run of this one, which those in `via` led to."""
    return list(dict.fromkeys([*via, *[ASSISTANT] * skill.is_from_markdown]))


def equipped(skill: Skill, assistant: Assistant | None) -> Skill:
    """The assistant and every SKILL.md get the configuration's tools and skills."""
    if not (
        assistant and skill.conversational and (skill.id == ASSISTANT or skill.is_from_markdown)
    ):
        return skill
    # Optional, or one server's trouble would stop every conversation.
    tools = tuple(f"{name.removesuffix('?')}?" for name in assistant.tools)
    given = {"tools": tools, "skills": assistant.skills, "tool_mode": "auto"}
    steps = (
        step.model_copy(update=given) if step.history and not (step.tools or step.skills) else step
        for step in skill.steps
    )
    return skill.changed(steps=tuple(steps))


def only_by_message(id: str) -> str:
    """Why no token or schedule can start a conversational skill."""
    return f"{id} is conversational, so only a person's message can start it."
