"""Which control a field gets, and what it starts with."""

import pytest

from bots.views.fields import control, default_text
from engine.skills.inputs import read_form
from engine.skills.model import Input


@pytest.mark.parametrize(
    ("keys", "value", "kind"),
    [
        ({}, "", "lines"),
        ({"name": "issue_title"}, "", "line"),
        ({"name": "issue_title"}, "two\nlines", "lines"),
        ({"name": "filePath"}, "a.md", "line"),
        ({"name": "paid"}, "", "lines"),
        ({"pattern": r"\S"}, "", "lines"),
        ({"pattern": r"^[\w\s]+$"}, "", "lines"),
        ({"pattern": r"^[^,]+$"}, "", "lines"),
        ({"pattern": r"^(?s:.+)$"}, "", "lines"),
        ({"pattern": r"^[^\n]+$"}, "", "line"),
        ({"pattern": r"^(\d)\1.*$"}, "", "line"),
        ({"type": "number"}, "", "line"),
        ({"type": "boolean"}, "", "one"),
        ({"type": "array"}, "", "lines"),
        ({"type": "array", "enum": ("eu", "us")}, "", "several"),
        ({"type": "array", "enum": ("eu, us", "asia")}, "", "one"),
    ],
)
def test_a_field_gets_the_control_that_its_values_need(keys, value, kind):
    assert control(Input(**{"name": "x", **keys}), value).kind == kind


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "array", "default": []},
        {"type": "array", "default": ["a", "b"]},
        {"type": "array", "default": ["a, b", "c\nd", "", 1]},
        {"type": "array", "default": ["eu", "us"], "enum": ("eu,us", "asia")},
        {"type": "array", "default": ["eu", "us"], "enum": ("eu", "us", "asia")},
        {"type": "object", "default": {"a": 1}},
        {"type": "boolean", "default": False},
        {"type": "number", "default": 1.5, "enum": ("1.50", "2")},
    ],
)
def test_a_form_that_is_sent_untouched_gives_the_default(keys):
    field = Input(name="x", required=False, **keys)
    shown = control(field, default_text(field))
    sent = ",".join(shown.picked) if shown.options else shown.value
    assert read_form([field], {"x": sent}) == {"x": keys["default"]}
