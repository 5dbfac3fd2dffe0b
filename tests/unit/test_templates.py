# ruff: noqa: E501 (a template reads best on one line)
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.templates import TemplateError, render, variables
from engine.templates.filters import FILTERS
from engine.templates.scope import make_scope

ROOT = Path(__file__).parents[2]
CASES = json.loads((ROOT / "tests/cases/templates.json").read_text("utf-8"))
ROWS = [{"n": 2, "by": {"name": "b"}}, {"n": 10, "by": {"name": "A"}}, {"n": 0}]
SCOPE = make_scope({}, {"tags": ["a", "b", "c"]}, {"rows": ROWS}, now=1_700_000_000_000)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_template_renders_as_its_case_says(case):
    scope = make_scope({}, case.get("inputs", {}), case.get("outputs", {}))
    if case.get("error"):
        with pytest.raises(TemplateError):
            render(case["template"], scope)
    else:
        variables(case["template"])
        assert render(case["template"], scope) == case["expect"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a\r\n{% capture c %}b\r\n{% endcapture %}{{ c }}", "a\r\nb\r\n"),
        ("a \n{{- 'b' -}}\n c", "abc"),
        ("{% for t in tags limit: 0 %}x{% else %}none{% endfor %}", "none"),
        ("{% for t in tags limit: 1 %}{% endfor %}{% for t in tags offset: continue %}{{ t }}{% endfor %}", "bc"),
        ("{% for t in tags %}{% assign f = forloop | json %}{{ forloop.index }}{% endfor %}", "123"),
        ("{% for a in (1..2) %}{% for b in tags %}{{ forloop.parentloop.index }}{% break %}{% endfor %}{% endfor %}", "12"),
        ("{% for t in tags %}{% cycle 'x', 'y' %}{% increment i %}{% endfor %}", "x0y1x2"),
        ("{% tablerow i in (1..1) %}{{ i }}{% endtablerow %}", '<tr class="row1"><td class="col1">1</td></tr>'),
        ("{% liquid %}{% if tags %}a{% endif %}b", "ab"),
        ("{{ '}\\}' }}", "}}"),
        ("{% case 2 %} {% when 1, 2 %}low{% when '2' %}text{% else %}high{% endcase %}", "low"),
        ("{% assign i = 4 | divided_by: 2 %}{{ tags[i] }}", "c"),
        ("{{ rows | sort_natural: 'by.name' | map: 'n' }}", "[10,2,0]"),
        ("{{ rows | reject: 'n' }} {{ rows | find_index_exp: 'r', 'r.n > 5' }}", '[{"n":0}] 1'),
        ("{{ 'a b' | truncatewords: 2 }} {{ 'ab' | remove_last: 'a' }}", "a b b"),
        ("{{ '<p>1 < 2</p><script>x</script>' | strip_html }}", "1 < 2"),
        ("{{ '\\ud83c\\udf89' }} {{ 1.005 | round: 2 }} {{ 0.00001 }}", "🎉 1.01 0.00001"),
        ("{{ 'now' | date: '%F %R %s' }}", "2023-11-14 22:13 1700000000"),
        ("{{ '2024-03-05T01:00:00+02:00' | date: '%-d%q %R' }}", "4th 23:00"),
        ("{{ '2026-07-01T22:30:00Z' | date: '%F %R', 'Europe/Oslo' }}", "2026-07-02 00:30"),
        ("{{ '2026-01-01T22:30:00Z' | date: '%R %:z', 'europe/oslo' }}", "23:30 +01:00"),
        ("{{ 'March 5, 2024' | date: '%F %R %:z', -60 }}", "2024-03-05 01:00 +01:00"),
    ],
)  # fmt: skip
def test_standard_tags_and_filters_work(source, expected):
    assert render(source, SCOPE) == expected


@pytest.mark.parametrize(
    "name", ["__now__", "['__now__']", "today", "tags.__class__", "inputs.keys", "tags[0].upper"]
)
def test_the_clock_and_python_attributes_are_out_of_reach(name):
    with pytest.raises(TemplateError, match="is undefined"):
        render(f"{{{{ {name} }}}}", SCOPE)


def test_permissive_rendering_leaves_the_undefined_empty():
    assert render("a{{ x.y | upcase }}{% for i in x %}b{% endfor %}", {}, strict=False) == "a"


def test_a_built_in_name_is_never_taken_by_an_input():
    scope = make_scope({"skill": {"id": "s"}}, {"skill": "mine", "__now__": 5}, {}, now=9)
    assert render("{{ skill.id }} {{ inputs.skill }} {{ 'now' | date: '%s' }}", scope) == "s mine 0"


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("{{ tags | jion }}", 'Did you mean "join"?'),
        ("{{ tags | replace('a') }}", "| replace: a, b"),
        ("{{ tags | append }}", "wrong arguments"),
        ("{% asign a = 1 %}", 'Did you mean "assign"?'),
        ("{% if a %}{% elif b %}{% endif %}", 'Write "elsif"'),
        ("{% if a %}{% else if b %}{% endif %}", 'Write "elsif"'),
        ("{% if a %}\n\n", "{% endif %}"),
        ("{% capture a %}b", "{% endcapture %}"),
        ("{% include 'x' %}", "cannot load another"),
        ("{% output a %}", 'Unexpected tag "output"'),
        ("{% break %}", "outside any"),
        ("{% for a in b | sort %}{% endfor %}", '"assign"'),
        ("{{ a", 'Close it with "}}"'),
    ],
)
def test_a_mistake_is_refused_at_load_with_its_line_and_remedy(source, remedy):
    with pytest.raises(TemplateError) as caught:
        variables(f"first\n{source}")
    assert remedy in str(caught.value)
    assert caught.value.line == 2


def test_an_undefined_name_is_reported_at_its_own_line_with_a_suggestion():
    with pytest.raises(TemplateError) as caught:
        render("{% if tags %}\n\n{{ inputs.tagz.first }}{% endif %}", SCOPE)
    assert str(caught.value) == '"inputs.tagz" is undefined. Did you mean "tags"?'
    assert caught.value.line == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ a.b[0].c }}{{ d[e].f }}", "a.b.0.c d e"),
        ("{{ a.b | default: c }}{{ d | upcase | default: 1 }}", "a.b? c d"),
        ("{% assign x = x | plus: y %}{{ x }}{% capture c %}{{ z }}{% endcapture %}{{ c }}", "x? y? z"),
        ("{% if outputs.t %}{{ outputs.t.notes }}{% endif %}", "outputs.t? outputs.t.notes"),
        ("{% if t.ok %}{{ u.a }}{% else %}{{ outputs.t.why }}{% endif %}{{ t.z }}", "t.ok? u.a outputs.t.why? t.z"),
        ("{% assign r = rows[i] %}{{ r.name }}", "rows? i?"),
        ("{% case t.kind %}{% when 1 %}{{ t.a }}{% endcase %}", "t.kind? t.a?"),
        ("{% assign k = t.kind %}{% if k %}{{ t.a }}{% endif %}", "t.kind? t.a?"),
        ("{% for r in rows %}{{ r.name }}{{ r.size }}{{ forloop.index }}{% endfor %}{{ r }}", "rows rows.0.name? r"),
        ("{% for r in rows %}{% if seen %},{% endif %}{% assign seen = 1 %}{% endfor %}", "rows"),
        ("{% liquid\necho a\n%}{% raw %}{{ b }}{% endraw %}{% comment %}{{ c }}{% endcomment %}", "a"),
    ],
)  # fmt: skip
def test_variables_tell_what_is_read_and_what_is_optional(source, expected):
    found = [".".join(map(str, v.path)) + "?" * v.optional for v in variables(source)]
    assert found == expected.split()


def test_variables_carry_their_lines():
    source = "{{ a }}\n{% if b %}\n{% elsif c %}{% endif %}{% liquid\necho d\n%}"
    assert [variable.line for variable in variables(source)] == [1, 2, 3, 4]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5)
    | st.sampled_from(["now", "%s", "1e999", 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("k"), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(a=VALUES, b=VALUES, c=VALUES)
def test_any_filter_on_any_values_gives_text_or_a_one_line_error(a, b, c):
    for name in FILTERS:
        for arguments in ("", ": b", ": b, c"):
            try:
                assert isinstance(
                    render(f"{{{{ a | {name}{arguments} }}}}", {"a": a, "b": b, "c": c}), str
                )
            except TemplateError as error:
                assert "\n" not in str(error)


def test_the_docs_list_exactly_the_filters():
    section = (ROOT / "docs/templates.md").read_text("utf-8").split("## Filters")[1]
    rows = "".join(line for line in section.split("\n## ")[0].splitlines() if line.startswith("|"))
    assert set(re.findall(r"`(\w+)`", rows)) == set(FILTERS)
