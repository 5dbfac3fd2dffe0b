"""The words after a skill's name, matched to its inputs. `inputs.prepare` validates the values."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from engine.mentions import MENTION
from engine.refusal import Refused
from engine.skills.inputs import STRAIGHT_QUOTES, convert, declared
from engine.skills.model import Input
from engine.suggest import nearest

_NAME = r"(?:(?P<name>[^\W\d][\w-]*)=)?"
_NAMED = re.compile(_NAME)
_WORD = re.compile(rf"(?=\S){_NAME}(?P<text>(?:{MENTION.pattern}|\S)*)")
# Chat clients curl quotes, and not always both of a pair or the right way round.
_DOUBLE, _SINGLE, _CODE, _FENCE = '"“”„', "'‘’‚", "`", "```"
_CLOSERS = {
    opener: re.compile(rf"[{family}](?!\S)") for family in (_DOUBLE, _SINGLE) for opener in family
} | {_CODE: re.compile("`"), _FENCE: re.compile(r"\n?```(?!\S)")}


class _Word(NamedTuple):
    name: str | None
    #: Without the name and the quotes.
    text: str
    typed: str
    gap: str = " "  # what joins it to the word before
    is_quoted: bool = False
    is_unclosed: bool = False

    @property
    def value(self) -> str:
        if self.is_unclosed:
            raise Refused(f"The quote in {self.typed[:40]} is never closed. Add the closing one.")
        return self.text


def parse_arguments(
    inputs: Sequence[Input], text: str, by_name_only: Collection[str] = ()
) -> dict[str, Any]:
    """`by_name_only` names the inputs that the chat fills, which a stray word must not replace."""
    # Only these, since in any other skill brackets are just text.
    takes_json = any(item.type == "object" or item.json_schema for item in inputs)
    words = list(_split(text, takes_json, {item.name for item in inputs}))
    return _assign(inputs, words, by_name_only)


def parse_words(inputs: Sequence[Input], words: Sequence[str]) -> dict[str, Any]:
    """Like `parse_arguments`, for words that a shell has already split and unquoted."""
    matches = [(word, _NAMED.match(word)) for word in words]
    split = [_Word(m["name"], word[m.end() :], word, is_quoted=True) for word, m in matches if m]
    for word in split:
        _alone(inputs, word)
    return _assign(inputs, split, ())


def _json_end(text: str, start: int) -> int | None:
    """Where the JSON that starts here ends, if it is whole and a word ends with it."""
    for spelling in (text[start:], text[start:].translate(STRAIGHT_QUOTES)):
        with suppress(ValueError, RecursionError):
            end = start + json.JSONDecoder().raw_decode(spelling)[1]
            return None if text[end : end + 1].strip() else end
    return None


def _split(text: str, takes_json: bool, names: Collection[str]) -> Iterator[_Word]:
    position = 0
    unclosed: set[str] = set()  # remembered, so that the text is searched once and not per word
    while word := _WORD.search(text, position):
        gap = text[position : word.start()]
        start, value, position = word.start("text"), word["text"], word.end()
        quote = _FENCE if value.startswith(_FENCE) else value[:1]
        is_quoted = is_unclosed = False
        if takes_json and quote in ("{", "["):
            if end := _json_end(text, start):
                value, position = text[start:end], end
            else:
                takes_json = False  # so that the text is parsed once and not per word
        elif quote in _CLOSERS and quote not in unclosed:
            inside = start + len(quote)
            if not (closer := _CLOSERS[quote].search(text, inside)):
                unclosed.add(quote)  # an apostrophe, as in '90s, or a quotation inside a sentence
                is_unclosed = quote in _DOUBLE and not any(m in text[inside:] for m in _DOUBLE)
            elif not text[closer.end() : closer.end() + 1].strip():
                value, position, is_quoted = text[inside : closer.start()], closer.end(), True
                value = value.removeprefix("\n") if quote == _FENCE else value
        if is_quoted and quote == _CODE and not word["name"] and _starts_named(value, names):
            # Arguments that were pasted as code.
            yield from _split(value, takes_json, names)
        else:
            typed = text[word.start() : position]
            yield _Word(word["name"], value, typed, gap or " ", is_quoted, is_unclosed)


def _starts_named(text: str, names: Collection[str]) -> bool:
    name, equals, _ = text.partition("=")
    return bool(equals) and name in names


def _assign(
    inputs: Sequence[Input], words: list[_Word], by_name_only: Collection[str]
) -> dict[str, Any]:
    names = {item.name for item in inputs}
    texts = {word.name: word.value for word in words if word.name in names}
    loose = [word for word in words if word.name not in names]
    positional = [item for item in inputs if item.name not in by_name_only]
    free = [item for item in positional if item.name not in texts]
    taker = _taker(free, loose)
    single = free if taker is None else free[:taker]
    texts |= {item.name: _alone(inputs, word) for item, word in zip(single, loose, strict=False)}
    if rest := loose[len(single) :]:
        if taker is not None:
            unnamed = names - texts.keys()
            _check_unbroken(free[taker], words, rest)
            texts[free[taker].name] = _rest(inputs, rest, unnamed, len(positional) == 1)
        else:
            opening = _left_open(positional, words, rest)
            for position, word in enumerate(rest):
                if not (opening and position and word.name) or nearest(word.name, names):
                    _alone(inputs, word)
            if not opening:
                raise Refused(_too_many(inputs, rest[0].text, by_name_only))
            texts[str(opening.name)] = opening.text + "".join(
                word.gap + word.typed for word in rest
            )
    return {item.name: convert(item, texts[item.name]) for item in inputs if item.name in texts}


def _taker(free: Sequence[Input], words: list[_Word]) -> int | None:
    """The position of the input that takes the rest of the line."""
    last = " ".join(word.text for word in words[len(free) - 1 :])
    if len(words) > len(free) > 0 and last not in (free[-1].enum or ()):
        # Words that cannot be one to an input are not meant for the optional ones after the text.
        for position, item in reversed(list(enumerate(free))):
            if item.type == "string" and not item.enum:
                return position
            if item.required and item.default is None:
                break
    return len(free) - 1 if free and free[-1].type == "string" else None


def _alone(inputs: Sequence[Input], word: _Word) -> str:
    """A word that is a whole value, where `name=` can only be meant as an input's name."""
    if word.name:
        declared(inputs, word.name)
    return word.value


def _rest(inputs: Sequence[Input], words: list[_Word], unnamed: set[str], is_only: bool) -> str:
    """The words as typed. Quotes go only if they hold all of them."""
    first, *more = words
    if not first.name or not is_only or nearest(first.name, unnamed):
        value = _alone(inputs, first)
        if not more:
            return value
    for word in more:
        # A misspelt name would otherwise vanish into the text, and leave its input unset.
        is_misspelt = word.name and len(unnamed) > 1 and nearest(word.name, unnamed)
        if is_misspelt or (first.is_quoted and all(word.name for word in more)):
            _alone(inputs, word)
    return first.typed + "".join(word.gap + word.typed for word in more)


def _check_unbroken(taker: Input, words: list[_Word], rest: list[_Word]) -> None:
    """An argument in the middle of a text would be cut out of it, and change what it says."""
    start = next(position for position, word in enumerate(words) if word is rest[0])
    for word, expected in zip(words[start:], rest, strict=False):
        if word is not expected:
            raise Refused(
                f"{word.typed[:40]} names an input, but stands in the middle of the text for "
                f"{taker.name}. Move it to the end, or put quotes around the whole text."
            )


def _left_open(inputs: Sequence[Input], words: list[_Word], rest: list[_Word]) -> _Word | None:
    """The word that names the last text input, if it has no quotes and what is left follows it."""
    last = [item.name for item in inputs if item.type == "string" and not item.enum][-1:]
    if len(words) <= len(rest) or words[-len(rest) :] != rest:
        return None
    word = words[-len(rest) - 1]
    return word if word.name in last and word.text and not word.is_quoted else None


def _too_many(inputs: Sequence[Input], word: str, by_name_only: Collection[str]) -> str:
    if not inputs:
        return f'This skill takes no inputs. Leave out "{word[:40]}" and what follows it.'
    if read := next((item.name for item in inputs if item.name in by_name_only), None):
        return (
            f'No input is left for "{word[:40]}": {read} is read from the chat. '
            f'Leave out the extra words, or give {read}="…" in its place.'
        )
    names = ", ".join(item.name for item in inputs)
    return (
        f'No input is left for "{word[:40]}". This skill takes: {names}. '
        "Put quotes around a value that has spaces."
    )
