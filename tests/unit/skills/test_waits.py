import pytest

from engine.refusal import Refused
from engine.skills.catalog import Catalog
from tests.machine.bench import load


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, 'needs "for"'),
        ({"for": "4 hours"}, "not a duration"),
        ({"for": "{{ inputs.ghost }}h"}, "no input"),
        ({"for": "4h", "timeout": "1h"}, "cannot work on a wait"),
    ],
)
def test_a_wait_that_cannot_work_is_refused_at_load(keys, said):
    loaded = load({"steps": [{"id": "hold", "type": "wait", **keys}]})
    assert loaded.skill is None
    assert said in loaded.problems[0].message


def test_a_clean_up_cannot_call_a_skill_that_has_one(tmp_path):
    steps = {"outer": "type: skill, ref: inner", "inner": "type: wait, for: 1s"}
    for id, keys in steps.items():
        (tmp_path / id).mkdir()
        text = f"name: {id}\nsteps: [{{id: a, always: true, {keys}}}]"
        (tmp_path / id / "skill.yaml").write_text(text)
    with pytest.raises(Refused, match="of its own"):
        Catalog([tmp_path]).get("outer")
