from typing import Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict

from engine.suggest import suggest
from engine.yaml_reader import read_yaml


class Server(BaseModel):
    model_config = ConfigDict(extra="forbid")
    host: str
    port: int = 0
    secure: bool = False


class Sample(BaseModel):
    model_config = ConfigDict(extra="forbid")
    text: str = ""
    free: Any = None
    servers: dict[str, Server | Literal["none"]] = {}


def problems(text, **options):
    document = read_yaml(text, Sample, "f.yaml", **options)
    assert document.value is None
    return [str(problem) for problem in document.problems]


def test_the_model_decides_what_a_scalar_means():
    text = "text: 1.10\nfree: [No, 12:30, 010, 1e3, true, ~, '7', .inf, 2024-03-05]\n"
    text += "servers: {a: {host: true, port: 80, secure: yes}, b: none}"
    document = read_yaml(text, Sample, "f.yaml")
    assert document.value == Sample(
        text="1.10",
        free=["No", "12:30", 10, 1000.0, True, None, "7", ".inf", "2024-03-05"],
        servers={"a": Server(host="true", port=80, secure=True), "b": "none"},
    )
    assert document.line("servers", "a", "absent") == 3


def test_each_mistake_is_reported_once_on_its_line():
    assert problems("servers:\n  a:\n    hots: x\n    port: many\n  b: {}\ntext:\n") == [
        'f.yaml:3: Unknown key "hots" in "servers.a". Did you mean "host"?',
        'f.yaml:4: "servers.a.port" must be a whole number.',
        'f.yaml:5: "servers.b.host" is missing. Add it.',
        'f.yaml:6: "text" has no value. Give it one, or remove the key.',
    ]


def test_expanded_values_are_converted_but_never_quoted_in_a_problem():
    def expand(text):
        if text == "$UNSET":
            raise ValueError("UNSET is not set.")
        return {"$PORT": "80", "$SECRET": "hunter2"}.get(text, text)

    text = "servers: {a: {host: $PORT, port: $PORT}}"
    assert read_yaml(text, Sample, "", expand=expand).value.servers["a"] == Server(
        host="80", port=80
    )
    assert problems("\ntext: $UNSET", expand=expand) == ['f.yaml:2: "text": UNSET is not set.']
    assert "hunter2" not in problems("servers: {a: $SECRET}", expand=expand)[0]


BOMB = "free:\n- &a0 [x, x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30))
TOWER = "free:\n- &a0 [x]\n" + "".join(f"- &a{i + 1} [*a{i}]\n" for i in range(100))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("text: a\ntext: b", ':2: "text" is already set on line 1'),
        ("text: {{ a }} b", "needs quotes"),
        ("text: ! inputs.x", "Put the value in quotes"),
        ("text: Note: this", 'holds ": " in quotes'),
        ('text: "C:\\Users"', "single quotes"),
        ("text: 'open\nfree: 1\n\n", ":1: This is not valid YAML"),
        ("free:\n\ta: 1", "not tabs"),
        ("free:\n\u00a0\u00a0a: 1", "U+00A0"),
        ("text: a\n---\ntext: b", "second document"),
        ("text: a\x07", "U+0007"),
        ("text:\u00a0a\nfree: 1", ":1: A no-break space"),
        ("```yaml\ntext: a\n```", "Remove the Markdown fence"),
        ("servers: {host: {}}", '"servers.host.host" is missing'),
        ("- a", "The file must be a map"),
        ("free: &a [*a]", "no finished anchor"),
        ("free: " + "[" * 100_000, "nested over 40 deep"),
        (TOWER, "nested over 40 deep"),
        (BOMB, "holds too much"),
        ("text: " + "a" * 300_000, "over 256,000 characters"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_yaml_is_refused_with_its_cause(text, expected):
    assert any(expected in problem for problem in problems(text))


@pytest.mark.parametrize(
    ("word", "meant"),
    [("drfat", "draft"), ("DRAFT", "draft"), ("rafts", "draft"), ("di", "id"), ("xy", None)],
)
def test_only_a_near_word_is_suggested(word, meant):
    assert suggest(word, ["id", "draft"]) == (f' Did you mean "{meant}"?' if meant else "")
