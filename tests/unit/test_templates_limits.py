"""Guarantee 9, for templates."""

# ruff: noqa: E501 (a template reads best on one line)
import pytest

from engine.templates import TemplateError, render

SCOPE = {"big": "x" * 1_000_000, "many": list(range(50_000))}


def repeat(times, body):
    return f"{{% for i in (1..{times}) %}}{body}{{% endfor %}}"


RUNAWAYS = {
    "loops in total": (repeat(60_000, "") * 2, "loops ran more than 100,000"),
    "nested loops": (repeat(1000, repeat(1000, "")), "loops ran more than 100,000"),
    "huge range": ("{{ (1..99999999999999999999) | join }}", "100,000 items"),
    "output": (repeat(5, "{{ big }}"), "4,000,000 characters"),
    "doubled text": (repeat(60, "{% assign big = big | append: big %}"), "characters"),
    "doubled capture": (repeat(60, "{% capture big %}{{ big }}{{ big }}{% endcapture %}"), "characters"),
    "doubled list": (repeat(60, "{% assign many = many | concat: many %}"), "items"),
    "list within itself": (repeat(60, "{% assign a = a | push: a %}") + "{{ a }}", "too much work"),
    "squared number": ("{% assign n = 9 %}" + repeat(60, "{% assign n = n | times: n %}"), "too large"),
    "replace": ("{{ big | replace: 'x', big }}", "characters"),
    "join": ("{{ many | join: big }}", "characters"),
    "split": ("{{ big | split: '' }}", "items"),
    "filters in a loop": (repeat(9999, "{% assign a = big | upcase %}"), "too much work"),
    "searches in a loop": (repeat(9999, "{% if big contains 'y' %}{% endif %}"), "too much work"),
    "idle tags in a loop": (repeat(9999, "{% # x %}" * 1000), "too much work"),
    "many locals": ("".join(f"{{% assign a{n} = big | append: 1 %}}" for n in range(70)), "assigns too much"),
    "recursion": ("{% assign e = 'x | has_exp: \"x\", e' %}{{ 1 | has_exp: 'x', e }}", "nested too deeply"),
    "nested blocks": ("{% if big %}" * 31 + "{% endif %}" * 31, "nested more than 30"),
    "nested indexes": ("{{ " + "a[" * 2000 + " }}", "More than 30"),
    "chained filters": ("{{ 1" + " | abs" * 2000 + " }}", "More than 30"),
}  # fmt: skip


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_template_is_refused_with_its_cause(name):
    source, cause = RUNAWAYS[name]
    with pytest.raises(TemplateError, match=cause):
        render(source, SCOPE)


@pytest.mark.parametrize(
    "source",
    [
        "{% for m in thread %}{{ forloop.index }} {{ m.by | upcase }}: {{ m.text | strip }}{% endfor %}",
        "{% for m in thread %}{% assign all = all | append: m.text %}{% endfor %}{{ all }}",
        "{% for m in thread %}{% assign all = all | push: m %}{% endfor %}{{ all | json }}",
        "{{ thread | sort: 'by' | map: 'text' | uniq | join: '\\n' | escape }}",
    ],
)  # fmt: skip
def test_a_thread_of_a_thousand_messages_fits(source):
    thread = [{"by": f"p{n % 7}", "text": f"<{n}>" + "word " * 100} for n in range(1000)]
    assert render(source, {"thread": thread}).count("word") == 100_000
