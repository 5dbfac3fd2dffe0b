"""The value of `type: person`, and the text that names someone until a directory has been asked."""

import json
import re
from contextlib import suppress
from typing import Any

from engine.mentions import MENTION
from engine.people import Person

WANTED = "one person whom the directory lists: a mention, an e-mail address or a name from people"
_KEYS = ["id", "name", "email"]
#: A mention that a program passes on from Slack.
_AS_SLACK_WRITES = re.compile(r"<@([UW][A-Z0-9]+)(?:\|[^<>]*)?>")


def value_of(person: Person) -> dict[str, Any]:
    return {**person.brief(), "email": person.trusted_email}


def reference(given: Any) -> Any:
    """The text to look up. An object only points at someone, since anyone can write one."""
    value = (read(given.strip()) or given) if isinstance(given, str) else given
    if isinstance(value, dict):
        text = value.get("id") or value.get("email")
        # What is returned must never be taken for something that `written` gave.
        return text.strip() if isinstance(text, str) and not read(text.strip()) else value
    if not isinstance(value, str):
        return value
    mention = MENTION.fullmatch(value.strip()) or _AS_SLACK_WRITES.fullmatch(value.strip())
    return mention[1] if mention else value.strip()


def written(person: Person) -> str:
    """What a form's field holds once it has been looked up, in place of whatever was sent."""
    return json.dumps(value_of(person), ensure_ascii=False)


def read(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        return value if isinstance(value, dict) and list(value) == _KEYS else None
    return None
