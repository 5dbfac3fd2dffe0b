"""Random skills under random events: whatever happens, these things stay true."""

from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.machine import events, reducer
from engine.machine.effects import CallModel, Edit, QuestionCard, Record
from engine.machine.run import Run
from engine.models.types import Completion, Spend
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, CHANNEL, THREAD, Bench, confirm, llm, option, skill_of


@st.composite
def skills(draw):
    ids = [f"s{n}" for n in range(draw(st.integers(1, 6)))]
    steps = []
    for position, id in enumerate(ids):
        keys, message = {"output": f"o{position}"}, "Go"
        if position:
            earlier = draw(st.integers(0, position - 1))
            message = draw(st.sampled_from(["Go", "{{ o%d }}", "{{ o%d.x }}"])).replace(
                "%d", str(earlier)
            )
            keys |= draw(
                st.sampled_from([{}, {}, {"when": f"o{earlier}"}, {"requires": [ids[earlier]]}])
            )
        if draw(st.booleans()):
            steps.append(llm(id, message, **keys))
        else:
            jump = option("Jump", "goto", draw(st.sampled_from(ids)))
            options = [option("On"), jump, option("Stop", "abort")]
            steps.append(confirm(id, message, options=options, **keys))
    inputs = draw(st.sampled_from([[], [{"name": "size", "enum": ["s", "m"]}]]))
    return skill_of(*steps, inputs=inputs, on_error=draw(st.sampled_from(["abort", "continue"])))


def draw_event(data, bench):
    run = bench.run
    stale = data.draw(st.sampled_from([0, 0, 0, 0, 1]))
    effect, question = (run.awaiting or run.effects) - stale, run.questions - stale
    person = data.draw(st.sampled_from([ANA, ANA, BO]))
    text = data.draw(st.sampled_from(['{"x": 1}', '{"x": 2}', "words", "false"]))
    answer = events.Answered(
        person, THREAD, question, data.draw(st.sampled_from([0, 0, 1, 1, 2, 3]))
    )
    reply = events.ModelReplied(effect, Completion(text=text, model="m", spend=Spend(model="m")))
    rare = [
        events.WorkFailed(effect, "It broke."),
        events.Retried(person),
        events.Tick(),
        events.Undeliverable(question, "Gone."),
        events.Placed(CHANNEL, THREAD),
        events.Cancelled(person),
    ]
    return data.draw(st.sampled_from([answer, reply] * 6 + rare))


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(skills(), st.data())
def test_the_machine_is_pure_never_stuck_and_settles_each_question_once(skill, data):
    bench = Bench(skill)
    for _ in range(25):
        bench.now += data.draw(st.sampled_from([1] * 30 + [bench.rules.question_timeout]))
        event, before = draw_event(data, bench), bench.run
        stored = before.model_dump_json()
        try:
            effects = bench.send(event)
        except Refused:
            effects = []
        run = bench.run
        assert before.model_dump_json() == stored
        if effects:
            reloaded = Run.model_validate_json(stored)
            again = reducer.advance(skill, reloaded, event, bench.now, bench.rules)
            assert again == (run, effects)
        else:
            assert run == before
        if before.ended and before.status != "failed":
            assert run == before
        assert [bool(run.question), bool(run.awaiting), bool(run.ended)].count(True) == 1
        assert (run.status == "waiting") == bool(run.question)
        assert bool(run.question) == bool(run.wake_at) or run.wake_at == run.silent_until

    asked = [card.question.number for card in bench.posted("question")]
    closed = Counter(
        effect.card.question.number
        for effect in bench.effects
        if isinstance(effect, Edit) and isinstance(effect.card, QuestionCard)
    )
    assert asked == list(range(1, bench.run.questions + 1))
    assert closed == Counter(asked[:-1] if bench.run.question else asked)
    ids = [effect.id for effect in bench.effects if not isinstance(effect, Record)]
    assert len(ids) == len(set(ids))
    assert bench.run.usage.model_calls <= sum(isinstance(e, CallModel) for e in bench.effects)
