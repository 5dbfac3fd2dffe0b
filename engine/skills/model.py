"""The skill format: the keys of skill.yaml, with the descriptions that become its JSON Schema."""

import hashlib
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from engine.credits import Price, Pricing
from engine.durations import Duration
from engine.models.types import Mode
from engine.secrets import is_secret_name
from engine.skills.sections import (
    IDENTIFIER,
    Concurrency,
    Keys,
    Limits,
    Models,
    Output,
    Permissions,
    Recall,
    Tools,
)
from engine.skills.step_parts import Attach, Dependency, Example, RetryPolicy
from engine.skills.step_types import STEP_TYPES, StepType, TypeName
from engine.skills.terms import (
    Approval,
    Impact,
    Principals,
    Requirement,
    Route,
    Stages,
    is_pattern,
    stages_of,
)
from engine.yaml_reader import INTERNAL, KeyPath

MAX_INPUTS = 40
MAX_OPTIONS = 50
MAX_PARALLEL = 20

Source = Literal[
    "thread",
    "message",
    "selection",
    "activeFile",
    "activeFile.path",
    "activeFile.content",
    "activeFile.language",
    "git.staged",
    "git.working",
    "diagnostics",
]
ToolMode = Literal["auto", "required"]


class Input(Keys):
    """A value that the requester gives as an argument or is asked for."""

    name: str = Field(min_length=1)
    """The name in arguments and templates."""
    type: Literal["string", "number", "boolean", "array", "object", "person"] = "string"
    """The kind of value."""
    required: bool = True
    """Whether the run needs a value to start."""
    default: Any = None
    """The value when none is given."""
    prompt: str | None = None
    """The question. An input with a prompt is asked unless it is given as an argument."""
    description: str | None = None
    """A hint, shown if there is no prompt."""
    pattern: str | None = None
    """A JavaScript regular expression that text must match somewhere."""
    enum: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The only values allowed."""
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema that the value must match."""
    source: Source | None = Field(default=None, alias="from")
    """Reads the value from the thread, or from the message that a shortcut was used on.
    selection means message; the other editor sources supply nothing."""

    @property
    def is_secret(self) -> bool:
        """Whether its value is kept off the card of the form that it was typed in."""
        return is_secret_name(self.name) or bool((self.json_schema or {}).get("writeOnly"))

    @property
    def chat_source(self) -> str | None:
        source = "message" if self.source == "selection" else self.source
        return source if source in ("thread", "message") else None


class Option(Keys):
    """One button of a confirmation."""

    label: str = Field(min_length=1)
    """The button's text; not a template."""
    action: Literal["continue", "abort", "goto"]
    """What choosing it does."""
    goto_step: str | None = None
    """The id of the step that `goto` resumes at."""
    fields: tuple[Input, ...] = Field(default=(), max_length=MAX_INPUTS)
    """A form to fill in with this choice. Its values are the output's `fields`."""


class Step(Keys):
    """A model call, a question, a tool call or another skill."""

    id: str = Field(pattern=IDENTIFIER)
    """The step's name, unique in the skill: a letter, then letters, digits, _ or -."""
    type: TypeName
    """llm calls a model, confirmation asks a person, tool calls a tool, skill runs a skill,
    wait lets time pass, message says something, fail fails the run, and ask asks many people."""
    name: str | None = None
    """What people see in place of the id."""
    stage: str | None = None
    """A label that groups steps in the progress line and the graph."""
    tags: tuple[str, ...] = ()
    """Free labels, kept in the audit log."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """Free data, kept in the audit log."""
    description: str | None = None
    """What people see while the step runs."""
    file: str | None = None
    """A prompt file inside the skill's folder, in place of `message`."""
    message: str | None = None
    """The prompt or question, as a template."""
    output: str | None = Field(default=None, pattern=IDENTIFIER)
    """The name that later steps read the result by: a letter, then letters, digits, _ or -."""
    when: str | None = None
    """A condition without braces. The step is skipped if it is false."""
    requires: tuple[str, ...] = ()
    """Ids of earlier steps. This one is skipped unless they completed."""
    depends_on: tuple[str | Dependency, ...] | str = ()
    """Like `requires`, and can also wait on a step's failure."""
    for_each: Any = None
    """A list, or a template that gives one. The step runs for each `item`, in order."""
    parallel: int = Field(default=1, ge=1, le=MAX_PARALLEL)
    """tool, or llm without tools: how many items of `for_each` are under way at once."""
    timeout: Duration | None = None
    """The limit on one attempt; on a confirmation or an ask, on the wait for answers."""
    retry_policy: RetryPolicy | None = None
    """Further attempts if the step fails."""
    error_handler: Route | None = None
    """What follows the step's failure, in place of `on_error`."""
    impact_level: Impact | None = None
    """Shown on cards and matched by policies. high needs approval; critical, someone else's."""
    requires_approval: bool = False
    """Whether to ask before the step starts."""
    run_mode: Literal["auto_run", "propose"] = "auto_run"
    """propose shows the result, or a tool's call, to approve, edit or reject before it counts."""
    output_schema: dict[str, Any] | None = None
    """llm: a JSON Schema that the reply must match."""
    examples: tuple[Example, ...] = Field(default=(), max_length=20)
    """llm: messages that are put before the prompt."""
    always: bool = False
    """Whether it also runs when the run is cancelled, aborted or fails, if `depends_on` is met."""
    duration: str | None = Field(default=None, alias="for")
    """wait: how long, such as 4h. May be a template."""
    ref: str | None = None
    """skill: the id of the skill to run, with @version to pin one."""
    inputs: dict[str, Any] = Field(default_factory=dict)
    """skill: its inputs. Text at any depth is a template."""
    response_format: Literal["flat", "envelope", "conversational_output"] = "flat"
    """skill: the output is its data, its envelope, or its summary as `text` with its `data`."""
    model: str | None = None
    """llm: a model id, or an alias from `models.aliases`."""
    instructions: str | None = None
    """llm: the system prompt, as a template."""
    history: bool = False
    """llm, in a conversational skill: whether the transcript goes before the message."""
    tools: tuple[str, ...] = ()
    """llm: tools, aliases or patterns with * that the model may call. A trailing ? makes one
    optional."""
    skills: tuple[str, ...] = ()
    """llm, in a conversational skill: ids, or patterns with *, of skills that it may start."""
    tool_mode: ToolMode | None = None
    """llm: whether the model must call a tool. By default it must if exactly one is named."""
    tool: str | None = None
    """tool: the tool or alias to call."""
    params: dict[str, Any] = Field(default_factory=dict)
    """tool: the arguments. Text at any depth is a template."""
    approval: Stages | None = None
    """Who approves the step's call, a model's writes or else its start; or who may answer."""
    options: tuple[Option, ...] = Field(default=(), max_length=MAX_OPTIONS)
    """confirmation: the buttons, by default Continue and Cancel. ask: a poll's labels."""
    to: str | None = None
    """message, ask: a destination in place of the run's thread. An ask can also go to dm."""
    notify: Principals | None = None
    """message: whom it mentions. May be a template."""
    attach: Attach | None = None
    """message: a file that goes with it."""
    people: Principals | None = None
    """ask: who is asked. May be a template."""
    fields: tuple[Input, ...] = Field(default=(), max_length=MAX_INPUTS)
    """ask: the form that each of them fills in."""
    remind_after: Duration | None = None
    """ask: when to remind those who have not answered."""

    @field_validator("approval", mode="before")
    @classmethod
    def _lifts_nothing(cls, value: Any) -> Any:
        if value == "none":
            raise ValueError(
                'Only a policy can say "approval: none". Remove it here, and ask the operator '
                "for a rule under policies in skillrelay.yaml"
            )
        return value

    @field_validator("options", mode="before")
    @classmethod
    def _takes_labels(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("type") != "ask" or not isinstance(value, list):
            return value
        return [{"label": o, "action": "continue"} if isinstance(o, str) else o for o in value]

    @property
    def facts(self) -> StepType:
        return STEP_TYPES[self.type]

    @property
    def must_call(self) -> bool:
        is_single = len(self.tools) == 1 and not (is_pattern(self.tools[0]) or self.skills)
        return self.tool_mode == "required" if self.tool_mode else is_single

    @property
    def keeps_result(self) -> bool:
        return bool(self.output) or self.run_mode == "propose"

    @property
    def own_approval(self) -> Requirement:
        """`each` by itself only changes the card of whatever approval the calls need."""
        return tuple(stage for stage in stages_of(self.approval) if stage != Approval(each=True))

    @property
    def leaves_gaps(self) -> bool:
        """Whether its list of results can have a null for an item that was not done."""
        return self.parallel > 1 or any(stage.each for stage in stages_of(self.approval))

    @property
    def proposes_result(self) -> bool:
        """Whether its result waits for approval. What a tool step proposes is its call."""
        return self.run_mode == "propose" and not self.facts.is_call

    @property
    def stages(self) -> list[tuple[KeyPath, Approval]]:
        """Each stage of `approval`, with its path below the step."""
        if isinstance(self.approval, Approval):
            return [(("approval",), self.approval)]
        return [(("approval", i), stage) for i, stage in enumerate(stages_of(self.approval))]

    @property
    def dependencies(self) -> list[Dependency]:
        written = [self.depends_on] if isinstance(self.depends_on, str) else self.depends_on
        return [Dependency(step=d) if isinstance(d, str) else d for d in (*self.requires, *written)]

    @property
    def needs_approval(self) -> bool:
        return self.requires_approval or self.impact_level in ("high", "critical")

    @property
    def goto_steps(self) -> list[str]:
        """Where an option, a failure or a rejection can send the run."""
        routes = [*self.options, self.error_handler, *(stage.on_reject for _, stage in self.stages)]
        return [r.goto_step for r in routes if r and r.action == "goto" and r.goto_step]


class Skill(Keys):
    """A workflow of model calls, questions and tool calls."""

    id: str = ""
    """What /skill takes. By default the folder's name."""
    name: str = Field(min_length=1)
    """The name that people see."""
    description: str = ""
    """What the skill does."""
    title: str | None = None
    """A template for the run card's heading. By default the name."""
    visibility: Literal["conversation", "private"] = "conversation"
    """A private skill runs in the requester's direct messages."""
    conversational: bool = False
    """Whether it answers messages. Its first input gets each one, as the person typed it."""
    author: str = ""
    """Who wrote it."""
    version: str = Field(default="1.0.0", pattern=r"^[0-9]+\.[0-9]+\.[0-9]+(-[A-Za-z0-9.]+)?$")
    """Three numbers and an optional suffix, such as 1.2.0 or 1.2.0-beta.1."""
    inputs: tuple[Input, ...] = Field(default=(), max_length=MAX_INPUTS)
    """The values that a run starts with."""
    models: Models = Models()
    """Which models the llm steps use."""
    tools: Tools = Tools()
    """Names for the tools that the steps use."""
    steps: tuple[Step, ...] = Field(min_length=1)
    """The steps, run in order."""
    on_error: Literal["abort", "continue"] = "abort"
    """Whether a failed step ends the run or is moved past."""
    output: Output = Output()
    """What a completed run ends with."""

    permissions: Permissions | None = None
    """With this, anything else is refused. Without it, they are what the steps name."""
    memory: tuple[Recall, ...] = Field(default=(), max_length=10)
    """What to retrieve before the first step."""
    concurrency: Concurrency | None = None
    """One live run for each key."""
    limits: Limits = Limits()
    """Bounds on one run."""
    pricing: Pricing = Pricing()
    """What a person pays for it."""
    called: dict[str, "Skill"] = Field(default_factory=dict, json_schema_extra=INTERNAL)
    """By `ref`: every skill that this one calls at any depth, as it was when the run started."""
    is_from_markdown: bool = Field(default=False, json_schema_extra=INTERNAL)
    """Whether it is a SKILL.md, whose instructions are text and no template."""
    is_for_models: bool = Field(default=True, json_schema_extra=INTERNAL)
    """False for a SKILL.md whose author wants only people to start it."""
    files: dict[str, str] = Field(default_factory=dict, json_schema_extra=INTERNAL)
    """By path: the texts beside a SKILL.md, which its model may read."""

    @property
    def has_history(self) -> bool:
        return any(step.history for step in self.steps)

    @property
    def with_called(self) -> list["Skill"]:
        return [self, *self.called.values()]

    def calling(self, called: dict[str, "Skill"]) -> "Skill":
        return self.changed(called=called)

    def changed(self, **keys: Any) -> "Skill":
        copy = self.model_copy(update=keys)
        vars(copy).pop("digest", None)  # a copy keeps cached values
        return copy

    @cached_property
    def digest(self) -> str:
        """Names this content. Defaults are left out, so a new key changes no existing digest."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {step.id: position for position, step in enumerate(self.steps)}

    def index(self, step_id: str) -> int:
        return self._positions[step_id]

    def model_for(self, step: Step) -> str | None:
        """The model id that the skill asks for, or None to use the operator's."""
        if step.model:
            return self.models.aliases.get(step.model, step.model)
        return self.models.default

    def mode_for(self, step: Step) -> Mode | None:
        return None if step.model else self.models.mode

    @property
    def prices(self) -> list[Price]:
        """Its own and its children's, or calling a skill would be a way not to pay for it."""
        priced = {s.id: s.pricing for s in reversed(self.with_called) if s.pricing.plan != "free"}
        return [Price(skill=id, **dict(pricing)) for id, pricing in priced.items()]

    def tool_for(self, reference: str) -> tuple[str, bool]:
        """The tool's name after aliases, and whether it is optional."""
        alias = reference.removesuffix("?")
        target = self.tools.aliases.get(alias, alias)
        return target.removesuffix("?"), reference.endswith("?") or target.endswith("?")

    @property
    def required_tools(self) -> list[str]:
        """The tools without which no run starts, unused aliases included."""
        used = [name for step in self.steps for name in (step.tool, *step.tools) if name]
        unused = self.tools.aliases.keys() - {name.removesuffix("?") for name in used}
        resolved = map(self.tool_for, [*used, *sorted(unused)])
        needed = (name for name, optional in resolved if not (optional or is_pattern(name)))
        return list(dict.fromkeys(needed))
