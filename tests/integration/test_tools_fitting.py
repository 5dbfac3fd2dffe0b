import socket

import pytest

from engine.schemas.fitting import Misfit, fit, mismatches

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
INTEGERS = {"type": "array", "items": INTEGER}
SLOW = "^(a|aa)+$"


def takes(schema, **more):
    return {"type": "object", "properties": {"a": schema}, "$defs": {"n": INTEGER}, **more}


@pytest.mark.parametrize(
    ("schema", "given", "fitted"),
    [
        (INTEGER, "3", 3),
        (INTEGER, "3.0", 3),
        ({"type": "number"}, "1.50", 1.5),
        ({"type": "boolean"}, "false", False),
        (TEXT, 3, "3"),
        (TEXT, True, "true"),
        (TEXT, {"é": 1}, '{\n  "é": 1\n}'),
        ({"type": ["string", "integer"]}, "3", "3"),
        ({"enum": [1, 2]}, "2", 2),
        ({"$ref": "#/$defs/n"}, "3", 3),
        (INTEGERS, '["1", 2]', [1, 2]),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "3", 3),
        ({"anyOf": [INTEGER, {"type": "null"}]}, None, None),
        ({"anyOf": [TEXT, INTEGERS]}, ["1"], [1]),
        ({"patternProperties": {"^n": INTEGER}}, {"n1": "1", "x": "1"}, {"n1": 1, "x": "1"}),
    ],
)
def test_a_value_is_fitted_without_loss(schema, given, fitted):
    arguments = {"a": given}
    before = repr(arguments)
    assert repr(fit(arguments, takes(schema))) == repr({"a": fitted})
    assert repr(arguments) == before


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        (INTEGER, "007"),
        (INTEGER, "3.5"),
        (INTEGER, 3.5),
        (INTEGER, True),
        (INTEGER, "true"),
        ({"enum": [1]}, "true"),
        ({"type": "number"}, "NaN"),
        ({"type": "number"}, float("nan")),
        ({"type": "number"}, "0.12345678901234567890123"),
        ({"type": "object"}, '{"k": 1, "k": 2}'),
        (TEXT, "\ud800"),
        ({"pattern": "^a$"}, "a\n"),
        (INTEGERS, [None]),
    ],
)
def test_what_would_lose_something_is_refused(schema, given):
    with pytest.raises(Misfit) as misfit:
        fit({"a": given}, takes(schema))
    assert list(misfit.value.errors) == ["a"]


def test_an_empty_argument_is_left_out_unless_it_is_required():
    assert fit({"a": None}, takes(TEXT)) == {}
    with pytest.raises(Misfit, match='"a" is required'):
        fit({"a": None}, takes(TEXT, required=["a"]))


def test_each_error_is_under_its_argument():
    schema = {
        "properties": {"title": TEXT, "ids": INTEGERS, "hours": {"maximum": 8}},
        "required": ["title"],
        "additionalProperties": False,
    }
    with pytest.raises(Misfit) as misfit:
        fit({"titel": "a", "ids": [1, "x"], "hours": 9}, schema)
    assert misfit.value.errors == {
        "title": '"title" is required.',
        "titel": '"titel" is not expected. Did you mean "title"?',
        "ids": '"ids[1]" must be a whole number, but it is text.',
        "hours": '"hours" is greater than the maximum of 8.',
    }


@pytest.mark.parametrize("arguments", ['{"a": ', [1], 3])
def test_arguments_must_be_an_object(arguments):
    with pytest.raises(Misfit, match="must be a JSON object"):
        fit(arguments, {})


def test_mismatches_fits_nothing():
    assert mismatches([3], INTEGERS) == []
    assert mismatches("3", INTEGER) == ["The value must be a whole number, but it is text."]


@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": {"pattern": SLOW}},
        {"patternProperties": {SLOW: {}}, "additionalProperties": False},
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "additionalProperties": {"$ref": "#"},
            "pattern": SLOW,
        },
    ],
)
def test_a_slow_pattern_is_given_up(schema):
    text = "a" * 80 + "!"
    with pytest.raises(Misfit, match="takes too long"):
        fit({text: text}, schema)


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema"
        assert f'refers to "{url}"' in mismatches(1, {"$ref": url})[0]
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_malformed_schema_is_named_as_the_cause():
    with pytest.raises(Misfit, match="not valid JSON Schema"):
        fit({"a": 1}, takes({"type": "whole"}))
