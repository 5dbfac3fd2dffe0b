import pytest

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
