import json
from pathlib import Path

import pytest

from engine.refusal import InvalidValues, Refused
from engine.schemas.patterns import compile_pattern
from engine.skills.arguments import parse_arguments, parse_words
from engine.skills.inputs import prepare, read_form
from engine.skills.model import Input

CASES = json.loads((Path(__file__).parents[2] / "cases/arguments.json").read_text("utf-8"))
TRIP = [Input(name="city"), Input(name="days", type="number")]
NOTE = [Input(name="note")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_argument_case(case):
    inputs = [Input.model_validate(item) for item in case["inputs"]]
    given = None
    try:
        given = parse_arguments(inputs, case["text"])
        _, to_ask = prepare(inputs, given)
        outcome = f"ask {to_ask[0].name}" if to_ask else "run"
    except Refused:
        outcome = "reject"
    assert json.dumps(given, sort_keys=True) == json.dumps(case.get("expect"), sort_keys=True)
    assert outcome == case["then"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("'90s music", "'90s music"),
        ("'it's fine'", "it's fine"),
        ('“half curled"', "half curled"),
        ('"Hi", she said', '"Hi", she said'),
        ("first line\n  second line", "first line\n  second line"),
        ("\u00a0spaced\u00a0", "spaced"),
        ('"note=x"', "note=x"),
        ('note="a b"', "a b"),
        ("note=a  'b' c", "a  'b' c"),
        ("`a b`", "a b"),
        ("note=`a b`", "a b"),
        ("`note=a`", "a"),
        ("```select 'a'\n  from t```", "select 'a'\n  from t"),
        ("```\n  note=x `y`\n```", "  note=x `y`"),
    ],
)
def test_text_as_people_type_it_is_kept(text, note):
    assert parse_arguments(NOTE, text) == {"note": note}


@pytest.mark.parametrize(
    "text",
    [
        "update customers set plan = 'team' where id = 7",
        "select 'name' as x from customers where id=4",
        "'a'  =\t“b”",
        "id=4",
        "x='a b' and y=\"c\"",
        'he said "never mind',
        "`a`.`b` is `c`",
        "why does\n```\nf(x)\n```\nfail?",
    ],
)
def test_the_last_text_input_takes_the_rest_of_the_line_as_typed(text):
    assert parse_arguments(NOTE, text) == {"note": text}


SEARCH = [Input(name="query"), Input(name="limit", type="number", default=9)]
SIZED = [Input(name="item"), Input(name="size", enum=("s", "extra large"), default="s")]
ASK = [Input(name="question"), Input(name="thread", source="thread")]


@pytest.mark.parametrize(
    ("inputs", "text", "given"),
    [
        (SEARCH, "tides 3", {"query": "tides", "limit": 3}),
        (SEARCH, "where a = 'b'", {"query": "where a = 'b'"}),
        (SEARCH, "where a='b' limit=3", {"query": "where a='b'", "limit": 3}),
        (SIZED, "hat extra large", {"item": "hat", "size": "extra large"}),
        (TRIP, "@Ann Lee (teams:1-a) 3", {"city": "@Ann Lee (teams:1-a)", "days": 3}),
        (ASK, "why is this failing?", {"question": "why is this failing?"}),
        (ASK[::-1], "why is this failing?", {"question": "why is this failing?"}),
        (ASK, 'why thread="a b"', {"question": "why", "thread": "a b"}),
    ],
)
def test_a_sentence_leaves_the_other_inputs_alone(inputs, text, given):
    assert parse_arguments(inputs, text, by_name_only=["thread"]) == given


@pytest.mark.parametrize(
    ("inputs", "text", "message"),
    [
        (TRIP, "ctiy=Oslo", 'no input "ctiy". Did you mean "city"'),
        (NOTE, "ntoe=x", 'Did you mean "note"'),
        (NOTE, '"a b" tone=dry', 'no input "tone"'),
        (NOTE, "note=a tone=dry", 'no input "tone"'),
        (SEARCH, "high tides limt=3", 'Did you mean "limit"'),
        (TRIP, "Oslo 3 extra", 'No input is left for "extra"'),
        (TRIP, 'city="San Juan 3', "never closed"),
        (TRIP, "Oslo Infinity", '"days" must be a number'),
        (TRIP, "Oslo 1e999", '"days" must be a number'),
        (TRIP, "Oslo 1,5", '"days" must be a number'),
        ([], "anything", "takes no inputs"),
        ([Input(name="ok", type="boolean")], "maybe", '"ok" must be yes or no'),
    ],
)
def test_a_refusal_names_the_cause(inputs, text, message):
    with pytest.raises(Refused, match=message):
        prepare(inputs, parse_arguments(inputs, text))


def test_words_from_a_shell_are_not_split_or_unquoted_again():
    assert parse_words(TRIP, ["days=3", "'San  Juan'"]) == {"city": "'San  Juan'", "days": 3}
    with pytest.raises(Refused, match='no input "tone"'):
        parse_words(NOTE, ["a", "tone=dry"])


def test_a_long_whole_number_stays_exact():
    assert parse_arguments(TRIP, "days=12345678901234567891")["days"] == 12345678901234567891


def test_defaults_apply_and_missing_or_prompted_inputs_are_asked_in_order():
    inputs = [
        Input(name="tone", default="dry", prompt="Tone?"),
        Input(name="note", required=False),
        Input(name="code", source="selection"),
        Input(name="loud", type="boolean", default=False),
    ]
    values, to_ask = prepare(inputs, {})
    assert values == {"tone": "dry", "note": None, "loud": False}
    assert [item.name for item in to_ask] == ["tone", "code"]


def test_an_empty_argument_switches_off_an_optional_default():
    inputs = [Input(name="suffix", required=False, default="!")]
    assert prepare(inputs, {"suffix": ""}) == ({"suffix": ""}, [])


@pytest.mark.parametrize("start", ["prod", "db=prod"])
def test_an_inputs_name_in_the_middle_of_a_text_is_not_cut_out_of_it(start):
    inputs = [Input(name="db"), Input(name="query")]
    with pytest.raises(Refused, match="db='x' names an input, but stands in the middle"):
        parse_arguments(inputs, f"{start} update t set db='x' where id=4")


def test_a_named_text_keeps_an_equals_sign_that_names_no_input():
    inputs = [Input(name="query"), Input(name="limit", type="number", required=False)]
    query = "select 'a' from t where id=4"
    assert parse_arguments(inputs, f"limit=1 query={query}") == {"query": query, "limit": 1}
    with pytest.raises(Refused, match='no input "limt"'):
        parse_arguments(inputs, f"limit=1 query={query} limt=1")


def test_a_boolean_is_not_a_number():
    with pytest.raises(Refused, match='"days" must be a number'):
        prepare(TRIP, {"days": True})


def test_a_form_converts_its_text_and_fills_what_is_left_empty():
    inputs = [
        Input(name="rate", type="number", enum=("1.50", "2")),
        Input(name="tone", default="dry"),
        Input(name="note", required=False),
    ]
    typed = {"rate": " 1.50 ", "tone": " "}
    assert read_form(inputs, typed) == {"rate": 1.5, "tone": "dry", "note": None}


@pytest.mark.parametrize(
    ("keys", "cleared"),
    [
        ({"default": "dry"}, ""),
        ({"default": "dry", "enum": ("dry", "warm")}, None),
        ({"type": "number", "default": 3}, None),
        ({"type": "array", "default": ["a"]}, []),
    ],
)
def test_an_optional_field_has_its_default_only_if_it_is_left_out(keys, cleared):
    field = Input(name="x", required=False, **keys)
    assert read_form([field], {"x": ""}) == {"x": cleared}
    assert read_form([field], {}) == {"x": keys["default"]}


def test_a_list_splits_on_commas_and_line_breaks_and_its_enum_limits_each_item():
    free = Input(name="x", type="array")
    assert read_form([free], {"x": "a,\nb\r\nc,"}) == {"x": ["a", "b", "c"]}
    regions = Input(name="x", type="array", enum=("eu", "us"), prompt="Where?")
    assert read_form([regions], {"x": "eu, us"}) == {"x": ["eu", "us"]}
    with pytest.raises(InvalidValues) as refusal:
        read_form([regions], {"x": "eu, mars"})
    assert refusal.value.errors == {"x": '"Where?" can hold only: eu, us.'}


def test_an_enum_of_whole_lists_allows_no_other_mix_and_commas_alone_are_no_value():
    rights = Input(name="x", type="array", enum=("read", "read, write", '["admin"]'))
    assert read_form([rights], {"x": "read, write"}) == {"x": ["read", "write"]}
    for typed, said in [("write", "one of"), ("read, admin", "one of"), (",", "needs a value")]:
        with pytest.raises(InvalidValues) as refusal:
            read_form([rights], {"x": typed})
        assert said in refusal.value.errors["x"]


def test_a_form_reports_every_refused_field():
    with pytest.raises(InvalidValues) as refusal:
        read_form(TRIP, {"days": "three"})
    assert "needs a value" in refusal.value.errors["city"]
    assert "must be a number" in refusal.value.errors["days"]


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"^\d+$", "12\n", False),
        (r"^\d+$", "١٢", False),
        (r"^\s$", "\u00a0", True),
        (r"^[^\s]$", "\u00a0", False),
        (r"^(?<q>['x])a\k<q>$", "xax", True),
        (r"^a[^]b$", "a\nb", True),
        (r"^a{,2}$", "a{,2}", True),
        (r"^[$.[]+$", "$.[", True),
        (r"^[\w-]{2,5}\/\u00e9$", "a-b/é", True),
    ],
)
def test_patterns_match_as_in_javascript(pattern, text, matches):
    assert compile_pattern(pattern).matches(text) is matches


@pytest.mark.parametrize("pattern", ["(?i)a", r"\Aa", "a++", "((a{999}){999}){999}", "[a"])
def test_a_foreign_or_huge_pattern_is_refused(pattern):
    with pytest.raises(ValueError):
        compile_pattern(pattern)


def test_a_pattern_that_backtracks_for_ever_is_stopped():
    with pytest.raises(Refused, match="took too long"):
        prepare([Input(name="key", pattern="^(a|aa)+$")], {"key": "a" * 200 + "!"})
