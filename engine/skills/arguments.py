"""The words after a skill's name, matched to its inputs. `inputs.prepare` validates the values."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from engine.refusal import Refused
from engine.skills.inputs import STRAIGHT_QUOTES, convert, declared
from engine.skills.model import Input

_NAME = r"(?:(?P<name>[^\W\d][\w-]*)=)?"
_NAMED = re.compile(_NAME)
_WORD = re.compile(rf"(?=\S){_NAME}(?P<text>\S*)")
# Chat clients curl quotes, and not always both of a pair or the right way round.
_DOUBLE, _SINGLE = '"“”„', "'‘’‚"
_CLOSERS = {
    opener: re.compile(rf"[{family}](?!\S)") for family in (_DOUBLE, _SINGLE) for opener in family
}


class _Word(NamedTuple):
    name: str | None
    text: str
    gap: str = " "  # what joins it to the word before


def parse_arguments(inputs: Sequence[Input], text: str) -> dict[str, Any]:
    # Only these, since in any other skill brackets are just text.
    takes_json = any(item.type == "object" or item.json_schema for item in inputs)
    return _assign(inputs, list(_split(text, takes_json)))


def parse_words(inputs: Sequence[Input], words: Sequence[str]) -> dict[str, Any]:
    """Like `parse_arguments`, for words that a shell has already split and unquoted."""
    matches = [(word, _NAMED.match(word)) for word in words]
    return _assign(inputs, [_Word(m["name"], word[m.end() :]) for word, m in matches if m])


def _json_end(text: str, start: int) -> int | None:
    """Where the JSON that starts here ends, if it is whole and a word ends with it."""
    for spelling in (text[start:], text[start:].translate(STRAIGHT_QUOTES)):
        with suppress(ValueError, RecursionError):
            end = start + json.JSONDecoder().raw_decode(spelling)[1]
            return None if text[end : end + 1].strip() else end
    return None


def _split(text: str, takes_json: bool) -> Iterator[_Word]:
    position = 0
    unclosed: set[str] = set()  # remembered, so that the text is searched once and not per word
    while word := _WORD.search(text, position):
        gap = text[position : word.start()]
        start, value, position = word.start("text"), word["text"], word.end()
        quote = value[:1]
        if takes_json and quote in ("{", "["):
            if end := _json_end(text, start):
                value, position = text[start:end], end
            else:
                takes_json = False  # so that the text is parsed once and not per word
        elif quote in _CLOSERS and quote not in unclosed:
            if closer := _CLOSERS[quote].search(text, start + 1):
                value, position = text[start + 1 : closer.start()], closer.end()
            elif quote in _DOUBLE and not any(mark in text[start + 1 :] for mark in _DOUBLE):
                raise Refused(f"The quote in {word[0][:40]} is never closed. Add the closing one.")
            else:
                unclosed.add(quote)  # an apostrophe, as in '90s, or a quotation inside a sentence
        yield _Word(word["name"], value, gap if "\n" in gap else " ")


def _assign(inputs: Sequence[Input], words: list[_Word]) -> dict[str, Any]:
    texts = {declared(inputs, word.name).name: word.text for word in words if word.name}
    free = [item for item in inputs if item.name not in texts]
    loose = [word for word in words if not word.name]
    texts |= {item.name: word.text for item, word in zip(free, loose, strict=False)}
    if surplus := loose[len(free) :]:
        if not free or free[-1].type != "string":
            raise Refused(_too_many(inputs, surplus[0].text))
        texts[free[-1].name] += "".join(word.gap + word.text for word in surplus)
    return {item.name: convert(item, texts[item.name]) for item in inputs if item.name in texts}


def _too_many(inputs: Sequence[Input], word: str) -> str:
    if not inputs:
        return f'This skill takes no inputs. Leave out "{word[:40]}" and what follows it.'
    names = ", ".join(item.name for item in inputs)
    return (
        f'No input is left for "{word[:40]}". This skill takes: {names}. '
        "Put quotes around a value that has spaces."
    )
