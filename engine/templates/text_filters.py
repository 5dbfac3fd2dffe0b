"""Filters on text. Those that python-liquid has right are its own, given JSON-rendered values."""

import html
import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

import regex
from liquid.builtin.filters import string
from liquid.exceptions import LiquidError

from engine.templates.context import Context
from engine.templates.limits import check_characters, check_items
from engine.templates.values import to_integer, to_json, to_text

# Each alternative runs to the end when it is not closed, which keeps the search linear.
# Combining marks belong to their word, as vowels do in Hindi and Thai.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_MARKUP = re.compile(
    r"<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[^<>]*+>", re.DOTALL | re.IGNORECASE
)


def _on_text(function: Callable[..., Any], arguments: int = 0) -> Callable[..., Any]:
    """A filter from a function of a text and up to two more."""

    def call(context: Context, *values: Any) -> Any:
        try:
            return function(*(to_text(value, context.budget) for value in values))
        except LiquidError as error:
            raise ValueError(error.message) from error

    # Spelt out, because the parser checks a filter's arguments against its signature.
    shapes: list[Callable[..., Any]] = [
        lambda context, value: call(context, value),
        lambda context, value, text: call(context, value, text),
        lambda context, value, old, new="": call(context, value, old, new),
    ]
    return shapes[arguments]


def _strip(
    method: Callable[[str, str | None], str], context: Context, value: Any, characters: Any = None
) -> str:
    wanted = "".join(set(to_text(characters, context.budget)))
    return method(to_text(value, context.budget), wanted or None)


def _replace(text: str, old: str, new: str) -> str:
    check_characters(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _replace_last(text: str, old: str, new: str = "") -> str:
    return new.join(text.rsplit(old, 1)) if old else text + new


def _split(text: str, separator: str) -> list[str]:
    check_items(text.count(separator))
    parts = text.split(separator) if separator else list(text)
    while parts and not parts[-1]:
        parts.pop()
    return parts


def _escape(text: str) -> str:
    return html.escape(text, quote=False).replace('"', "&#34;").replace("'", "&#39;")


def _truncate(context: Context, value: Any, length: Any = 50, ending: Any = "...") -> str:
    text, end = to_text(value, context.budget), to_text(ending, context.budget)
    limit = to_integer(length)
    return text if len(text) <= limit else text[: max(limit - len(end), 0)] + end


def _truncatewords(context: Context, value: Any, count: Any = 15, ending: Any = "...") -> str:
    limit = max(to_integer(count), 1)
    words = to_text(value, context.budget).split(None, limit)
    return " ".join(words[:limit]) + (to_text(ending, context.budget) if words[limit:] else "")


def _json(context: Context, value: Any, indent: Any = 0) -> str:
    return to_json(value, context.budget, min(max(to_integer(indent), 0), 10))


TEXT_FILTERS: dict[str, Callable[..., Any]] = {
    "append": _on_text(string.append, 1),
    "base64_decode": _on_text(string.base64_decode),
    "base64_encode": _on_text(string.base64_encode),
    "capitalize": _on_text(string.capitalize),
    "cgi_escape": _on_text(quote_plus),
    "downcase": _on_text(string.downcase),
    "escape": _on_text(_escape),
    "escape_once": _on_text(lambda text: _escape(html.unescape(text))),
    "inspect": _json,
    "json": _json,
    "jsonify": _json,
    "lstrip": partial(_strip, str.lstrip),
    "newline_to_br": _on_text(partial(re.sub, r"\r?\n", "<br />\n")),
    "normalize_whitespace": _on_text(partial(re.sub, r"\s+", " ")),
    "number_of_words": _on_text(lambda text: len(text.split())),
    "prepend": _on_text(string.prepend, 1),
    "remove": _on_text(string.remove, 1),
    "remove_first": _on_text(string.remove_first, 1),
    "remove_last": _on_text(_replace_last, 1),
    "replace": _on_text(_replace, 2),
    "replace_first": _on_text(string.replace_first, 2),
    "replace_last": _on_text(_replace_last, 2),
    "rstrip": partial(_strip, str.rstrip),
    "slugify": _on_text(lambda text: "-".join(_WORD.findall(text.lower()))),
    "split": _on_text(_split, 1),
    "strip": partial(_strip, str.strip),
    "strip_html": _on_text(partial(_MARKUP.sub, "")),
    "strip_newlines": _on_text(partial(re.sub, r"\r?\n", "")),
    "truncate": _truncate,
    "truncatewords": _truncatewords,
    "upcase": _on_text(string.upcase),
    "uri_escape": _on_text(partial(quote, safe="!#$&'()*+,/:;=?@[]")),
    "url_decode": _on_text(string.url_decode),
    "url_encode": _on_text(quote_plus),
    "xml_escape": _on_text(_escape),
}
