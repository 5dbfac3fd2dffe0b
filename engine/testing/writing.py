"""Values as YAML that `yaml_reader` reads back unchanged."""

import json
import re
from typing import Any

import yaml

_WORDS = re.compile(r"[A-Za-z_][\w ./-]*|[0-9.]+s")


class _Dumper(yaml.SafeDumper):
    pass


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # pyyaml would leave 1e3 bare, which YAML 1.2 reads as a number.
    style = None if _WORDS.fullmatch(text) else '"'
    if "\n" in text and not re.search("[\x85\u2028\u2029]", text):
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def to_yaml(value: Any, *, sort: bool = False) -> str:
    # Through JSON, so that tuples are lists and a repeated value gets no anchor.
    plain = json.loads(json.dumps(value))
    text = yaml.dump(plain, Dumper=_Dumper, sort_keys=sort, allow_unicode=True, width=10**9)
    return text.removesuffix("...\n") if not isinstance(plain, dict | list) else text


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def present(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
