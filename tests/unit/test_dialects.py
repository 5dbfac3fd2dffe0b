"""A server's schema, in whichever dialect, accepts and refuses what its author meant."""

import pytest
from jsonschema import Draft202012Validator

from engine.schemas.dialects import checkable
from engine.schemas.fitting import Misfit, fit
from engine.skills.one_call import inputs_of
from engine.tools.types import Tool

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
GONE = {"$ref": "#/$defs/gone"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def takes(shape, **more):
    schema = checkable({"properties": {"a": shape}, "definitions": {"n": WHOLE}, **more})
    Draft202012Validator.check_schema(schema)
    return schema


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.25, 0),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        (WHOLE | {"nullable": True}, None, "x"),
        (TEXT | {"enum": ["a"], "x-nullable": True}, None, "b"),
        ({"$ref": "#/definitions/n", "nullable": True}, None, "x"),
        ({"items": WHOLE | {"nullable": True}}, [1, None], ["x"]),
        ({"required": True, "properties": {"b": {"required": True}}}, {"b": 1}, {}),
        ({"items": [WHOLE], "additionalItems": False}, [1], [1, 2]),
        ({"dependencies": {"b": ["c"]}}, {"b": 1, "c": 1}, {"b": 1}),
        ({"properties": {"nullable": WHOLE, "required": TEXT}}, {"nullable": 1}, {"nullable": "x"}),
        ({"const": {"nullable": True}}, {"nullable": True}, {}),
        ({"type": "object", "properties": {"b": GONE, "c": WHOLE}}, {"b": 1}, {"c": "x"}),
        ({"type": "whole", "maximum": 3, "minimum": "1", "description": None}, 0, 4),
        ({"type": ["integer"] * 2, "dependencies": [], "x-form": {"properties": ["b"]}}, 1, "x"),
        (WHOLE | {"oneOf": [GONE, GONE], "not": {"$ref": "other.json"}}, 1, "x"),
    ],
)
def test_older_keywords_keep_their_meaning_and_flaws_are_left_to_the_server(shape, good, bad):
    assert fit({"a": good}, takes(shape)) == {"a": good}
    with pytest.raises(Misfit) as misfit:
        fit({"a": bad}, takes(shape))
    assert list(misfit.value.errors) == ["a"]


def test_a_list_that_may_be_null_is_still_typed_as_a_list():
    tool = Tool(name="t", parameters=takes({"type": "array", "nullable": True}))
    assert [item.type for item in inputs_of(tool)] == ["array"]


def test_only_older_drafts_ignore_what_stands_beside_a_reference():
    shape = {"$ref": "#/definitions/n", "maximum": 1}
    assert fit({"a": "2"}, takes(shape, **{"$schema": DRAFT_7})) == {"a": 2}
    with pytest.raises(Misfit, match="maximum"):
        fit({"a": 2}, takes(shape))


def test_a_null_that_an_openapi_component_allows_is_sent():
    components = {"schemas": {"Login": TEXT | {"nullable": True}}}
    schema = takes({"$ref": "#/components/schemas/Login"}, components=components)
    assert fit({"a": None}, schema) == {"a": None}
