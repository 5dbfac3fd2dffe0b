import json
from pathlib import Path

import pytest

from engine.replies import Read, ReplyProblem, parse_reply, read_reply

CASES = json.loads((Path(__file__).parents[1] / "cases/replies.json").read_text("utf-8"))


def needs(*path):
    return Read(path, optional=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reply_is_stored_as_its_case_says(case):
    stored = parse_reply(case["reply"], reads_fields=case["reads_fields"])
    assert json.dumps(stored) == json.dumps(case["expect"])


@pytest.mark.parametrize("wrapping", ["{}", "```json\n{}\n```", "Here:\n```json\n{}\n```\nDone."])
def test_a_fenced_snippet_inside_a_json_string_arrives_unchanged(wrapping):
    value = {"body": 'Run:\n```sh\necho "${A}" ] }\n```\n'}
    assert read_reply(wrapping.format(json.dumps(value)), [needs("body")]) == value


def test_missing_required_fields_are_named():
    reads = [needs("a"), needs("b", "c"), needs("d", 1), Read(("e",), optional=True)]
    with pytest.raises(ReplyProblem, match=r'lacks "b.c", "d\[1\]"\.'):
        read_reply('{"a": null, "b": {}, "d": [1]}', reads)


@pytest.mark.parametrize(
    "reply", ["Fine.", "", "42", '"hi"', "See [1].", '{"x": {"ok": 1}', '{x: {"ok": 1}}']
)
def test_even_an_optional_field_needs_a_structured_reply(reply):
    with pytest.raises(ReplyProblem, match=r'not a valid JSON object.*"ok"'):
        read_reply(reply, [Read(("ok",), optional=True)])


@pytest.mark.parametrize(
    "reply",
    [
        '{"ok": true} or {"ok": false}',
        '{"ok": true} or {"ok": 1}',
        '```json\n{"ok": true}\n```\nNo:\n```json\n{"ok": false}\n```',
        'Like {"ok": true}, so: {"ok": false,}',
    ],
)
def test_a_reply_with_two_readings_is_not_guessed_at(reply):
    with pytest.raises(ReplyProblem, match="two ways"):
        read_reply(reply, [needs("ok")])


@pytest.mark.parametrize(
    "reply",
    [
        '{"ok": true}, I repeat: { "ok":true }',
        'As [1] and [this](x) say, - [ ] {"ok": true}',
        'In [0, 1) it holds: {"ok": true}',
    ],
)
def test_repetition_and_the_brackets_of_prose_are_no_second_reading(reply):
    assert read_reply(reply, [needs("ok")]) == {"ok": True}


@pytest.mark.parametrize("field", ["size", "length", "first", "last"])
def test_size_and_ends_demand_no_json(field):
    for text in ('Use {"a": 1} here.', "42"):
        assert read_reply(text, [needs(field)]) == text
    assert read_reply('{"a": []}', [needs("a", field)]) == {"a": []}


def test_a_field_of_the_first_item_is_checked():
    assert read_reply('So: [{"a": 1}]', [needs("first", "a")]) == [{"a": 1}]
    with pytest.raises(ReplyProblem, match=r'lacks "first\.a"'):
        read_reply("[]", [needs("first", "a")])


UNSTORABLE = {
    "deep": "[" * 100_000 + "]" * 100_000,
    "past the depth limit": "[" * 65 + "]" * 65,
    "unclosed": "{ ( " * 50_000,
    "escapes": '["' + '\\"' * 100_000,
    "backticks": "`" * 200_000,
    "infinite": '{"a": 1e999}',
    "long number": "9" * 10_000,
}


@pytest.mark.parametrize("name", UNSTORABLE)
def test_what_cannot_be_stored_as_a_value_stays_text(name):
    assert parse_reply(UNSTORABLE[name], reads_fields=True) == UNSTORABLE[name]


def test_lone_surrogates_are_replaced():
    assert parse_reply("a\ud800", reads_fields=False) == "a\ufffd"
    assert parse_reply(r'{"\ud800": "\udc00\ud83c\udf89"}', reads_fields=False) == {
        "\ufffd": "\ufffd🎉"
    }
