"""What a Teams client makes of an Adaptive Card."""

import re

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("zero").enable(["emphasis", "link", "entity"])
_EXPANDED = re.compile(r"\{\{(DATE|TIME)\(.*?\)\}\}")
#: Where the bot cut a long word, which a reader reads across.
_CONTINUATION = re.compile("\n↳|\u200b")
_NOT_SHOWN = ("data", "fallback", "msteams", "refresh")


def nodes(value, *kinds):
    """Every element whose type starts with one of these, in reading order."""
    if isinstance(value, dict):
        if str(value.get("type")).startswith(kinds):
            yield value
        value = [child for key, child in value.items() if key not in _NOT_SHOWN]
    if isinstance(value, list):
        for child in value:
            yield from nodes(child, *kinds)


def formatted(card):
    """The texts in which Markdown and mentions take effect."""
    facts = [fact for node in nodes(card, "FactSet") for fact in node["facts"]]
    blocks = [node["text"] for node in nodes(card, "TextBlock")]
    return blocks + [fact[side] for fact in facts for side in ("title", "value")]


def words(card):
    lines = map(_line, nodes(card, "TextBlock", "RichTextBlock", "FactSet", "Input."))
    return _CONTINUATION.sub("", "\n".join(lines)).replace("\u00a0", " ")


def links(card):
    tokens = (token for text in formatted(card) for token in _tokens(text))
    written = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    return written + [node["url"] for node in nodes(card, "Action.OpenUrl", "Image")]


def _line(node):
    match node["type"]:
        case "TextBlock":
            return _rendered(node["text"])
        case "RichTextBlock":
            runs = (run if isinstance(run, str) else run["text"] for run in node["inlines"])
            return "".join(_EXPANDED.sub("1/1/2030", run) for run in runs)
        case "FactSet":
            return "\n".join(_rendered(f"{f['title']} {f['value']}") for f in node["facts"])
    return node.get("label", "")


def _rendered(text):
    text = _EXPANDED.sub("1/1/2030", re.sub(r"</?at>", "", text))
    return "".join(token.content for token in _tokens(text))


def _tokens(text):
    return _MARKDOWN.parseInline(text)[0].children
