"""Taking a typed command apart."""

import re

#: A command, or its first word, that was pasted as a quotation, as code or in bold.
_FORMATTED = re.compile(r"\A(?:> )?(?:(```|[`*])(.+?)\1(?!\S))?", re.DOTALL)


def split_command(text: str) -> tuple[str, str]:
    word, rest = first_word(text)
    return first_word(rest) if word.lower() in ("skill", "/skill") else (word, rest)


def first_word(text: str) -> tuple[str, str]:
    text = _FORMATTED.sub(r"\2", text.strip())
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word, rest.strip()
