"""A Teams message's HTML as the words that people see, for a command and for a thread.

It reads both spellings: an activity's `text/html` attachment, and a message's body from Graph.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser

from bots.chat import words
from bots.chat.words import Typed

_VOID = {"br", "hr", "img", "col", "meta", "link", "input", "wbr"}
_BLOCKS = {"p", "div", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "figure", "caption", "section"}
_UNSEEN = {"style", "script", "head", "attachment", "quoted"}
#: Tags nested deeper are ignored, and their text is kept.
_DEEPEST = 60
#: Stands at a block's edges until the end, when each run of them becomes one line break.
_EDGE = "\x00"
_EDGES = re.compile(r"\n?\x00(?: *\x00)*")
#: The line breaks with which HTML is laid out. Each becomes `_SOFT`: a space between two words,
#: and otherwise nothing.
_LAYOUT = re.compile(r"\A[\r\n][ \t\r\n]*|(?<![\r\n])[\r\n]++[ \t]*+\Z")
_SOFT = "\x01"
_BETWEEN_WORDS = re.compile(r"(?<=[^\s\x00\x01])\x01++(?=[^\s\x00])")
_TEAMS_MARKUP = re.compile(r"(<at>[^<>]*</at>|<quoted messageId=\"[^\"<>]*\"\s*/>)")
# A bare "&", as in "?a=1&copy=2", is no entity.
_BARE_AMPERSAND = re.compile(r"&(?!(?:nbsp|amp|lt|gt|quot);)")


@dataclass(frozen=True)
class Mention:
    """One of a message's mentions. Teams makes one of each word in a name."""

    #: The words that stand for it in the message.
    label: str
    #: The same for all the mentions of one person, bot, channel or tag.
    id: str
    #: For a person: their whole name, and `teams:<object id>`.
    name: str | None = None
    principal: str | None = None


@dataclass(frozen=True)
class Quote:
    """The message that a reply quotes. Teams gives only the start of a long one."""

    #: A bot's id, a member's, or an object id.
    author: str
    text: str


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: "list[_Element | str]" = field(default_factory=list)

    @property
    def kind(self) -> str:
        """Mention, Emoji, Reply or Forward, for Teams' own elements."""
        return self.attributes.get("itemtype", "").rpartition("/")[2]

    def all(self, *tags: str) -> "Iterator[_Element]":
        """The outermost descendants with one of these tags."""
        for child in self.children:
            if isinstance(child, _Element):
                yield from [child] if child.tag in tags else child.all(*tags)


def as_text(markup: str, mentions: Sequence[Mention], *, quotes: bool = True) -> str:
    """A message as it is read in a thread. `mentions` are in the message's order.

    Without `quotes`, the message that it replies to is left out.
    """
    return _Reader(mentions, None, quotes).read(markup)


def picture_addresses(markup: str) -> list[str]:
    pictures = (each for each in _parsed(markup).all("img") if each.kind != "Emoji")
    return [picture.attributes.get("src", "") for picture in pictures]


def is_emoji(markup: str, address: str) -> bool:
    """Some clients attach an emoji's picture too."""
    emoji = (each for each in _parsed(markup).all("img") if each.kind == "Emoji")
    return any(each.attributes.get("src") == address for each in emoji)


def attachment_ids(markup: str) -> list[str]:
    return [each.attributes.get("id", "") for each in _parsed(markup).all("attachment")]


def quotes_in(markup: str) -> list[Quote]:
    quotes = []
    for block in (each for each in _parsed(markup).all("blockquote") if each.kind == "Reply"):
        parts = {part.attributes.get("itemprop"): part for part in block.all("strong", "p")}
        author = parts["mri"].attributes.get("itemid", "") if "mri" in parts else ""
        text = _literal(parts.get("preview") or parts.get("copy") or block).strip()
        quotes.append(Quote(author.removeprefix("8:orgid:"), text))
    return quotes


def as_command(markup: str, mentions: Sequence[Mention], bot: str) -> Typed | None:
    """Without a quoted reply. None if `mentions` name the bot and this HTML does not."""
    reader = _Reader(mentions, bot)
    text = reader.read(markup)
    if not reader.is_addressed and any(mention.id == bot for mention in mentions):
        return None
    prose = _Reader(mentions, bot, is_prose=True).read(markup)
    return Typed(text, "\n".join(reader.forwarded), prose)


def as_html(text: str, mentions: Sequence[Mention]) -> str:
    """An activity's flat `text`, in which Teams' own tags stand among typed ones."""
    labels = {f"<at>{mention.label}</at>" for mention in mentions}

    def kept(part: str) -> str:
        if part in labels or (part.startswith("<quoted") and _TEAMS_MARKUP.fullmatch(part)):
            return part
        part = _BARE_AMPERSAND.sub("&amp;", part).replace("<", "&lt;").replace(">", "&gt;")
        return re.sub(r"\r?\n", "<br>", part)

    return "".join(map(kept, _TEAMS_MARKUP.split(text)))


class _Tree(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = _Element(tag, {name: value or "" for name, value in attrs})
        self.open[-1].children.append(element)
        if tag not in _VOID and len(self.open) < _DEEPEST:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if depths := [depth for depth, element in enumerate(self.open) if element.tag == tag]:
            del self.open[depths[-1] :]

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data.replace(_EDGE, "").replace(_SOFT, ""))


def _parsed(markup: str) -> _Element:
    tree = _Tree()
    tree.feed(markup)
    tree.close()
    return tree.open[0]


class _Reader:
    """Reads a command if it is given the bot's id, or with `is_prose` its words for a model."""

    def __init__(
        self,
        mentions: Sequence[Mention],
        bot: str | None,
        quotes: bool = True,
        *,
        is_prose: bool = False,
    ) -> None:
        self._quotes = quotes
        self._is_prose = is_prose
        self._has_begun = False
        self.is_addressed = False
        self.forwarded: list[str] = []
        self._mentions = mentions
        self._bot = bot
        self._in_command = bot is not None
        self._seen = Counter[str]()

    def read(self, markup: str) -> str:
        return self._block(_parsed(markup)).replace("\xa0", " ").strip()

    def _block(self, element: _Element) -> str:
        text = _BETWEEN_WORDS.sub(" ", self._inside(element)).replace(_SOFT, "")
        return _EDGES.sub("\n", text).strip("\n")

    def _inside(self, element: _Element) -> str:
        parts: list[str] = []
        previous: Mention | None = None  # while only spaces have come since
        after = 0
        for child in element.children:
            if isinstance(child, str):
                parts.append(_LAYOUT.sub(_SOFT, child))
                if child.strip():
                    previous, self._has_begun = None, True
            elif mention := self._mention(child):
                if previous and previous.id == mention.id:
                    del parts[after:]
                    if not mention.name and parts[-1] and mention.label != previous.label:
                        parts[-1] += f" {mention.label}"
                else:
                    parts.append(self._mentioned(mention))
                previous, after = mention, len(parts)
            else:
                parts.append(self._element(child))
                previous = None
        return "".join(parts)

    def _mention(self, element: _Element) -> Mention | None:
        if element.tag != "at" and element.kind != "Mention":
            # Each word of a name can come in a wrapper of its own.
            only = element.children[0] if len(element.children) == 1 else None
            is_wrapper = element.tag in ("span", "readonly") and isinstance(only, _Element)
            return self._mention(only) if is_wrapper and isinstance(only, _Element) else None
        label = " ".join(_literal(element).split())
        alike = [m for m in self._mentions if html.unescape(m.label).split() == label.split()]
        turn = self._seen[label]
        self._seen[label] += 1
        index = element.attributes.get("itemid") or element.attributes.get("id")
        numbered = [m for at, m in enumerate(self._mentions) if str(at) == index and m in alike]
        return (numbered or alike[turn:] or alike or [Mention(label, label)])[0]

    def _mentioned(self, mention: Mention) -> str:
        if mention.id == self._bot and not self.is_addressed:
            self.is_addressed = True
            # In the middle of a sentence, the bot's name is one of its words.
            if not (self._is_prose and self._has_begun):
                return ""
        return words.person(mention.name or mention.label, mention.principal, self._in_command)

    def _element(self, element: _Element) -> str:
        tag, attributes = element.tag, element.attributes
        if tag in _UNSEEN or element.kind == "CodeBlockEditor":
            return ""
        if tag in ("emoji", "customemoji") or (tag == "img" and element.kind == "Emoji"):
            return attributes.get("alt", "")
        match tag:
            case "br":
                return "\n"
            case "img":
                return "" if self._in_command else f"(image: {attributes.get('alt') or 'unnamed'})"
            case "a" if attributes.get("href"):
                is_bare = self._in_command and not self._is_prose
                return words.link(attributes["href"], self._block(element), is_bare)
            case "code":
                return words.code(self._inside(element))
        lines = self._lines(element)
        return self._inside(element) if lines is None else f"{_EDGE}{lines}{_EDGE}"

    def _lines(self, element: _Element) -> str | None:
        """None for what does not stand on lines of its own."""
        match element.tag:
            case "pre" | "codeblock":
                return words.code_block(_literal(element))
            case "blockquote":
                return self._quotation(element)
            case "ul" | "ol":
                start = element.attributes.get("start", "")
                items = enumerate(element.all("li"), int(start) if start.isdecimal() else 1)
                is_ordered = element.tag == "ol"
                return "\n".join(
                    words.item(self._block(item), n if is_ordered else None) for n, item in items
                )
            case "table":
                rows = (map(self._block, row.all("td", "th")) for row in element.all("tr"))
                return "\n".join([*map(self._block, element.all("caption")), *map(words.row, rows)])
        return self._inside(element) if element.tag in _BLOCKS else None

    def _quotation(self, element: _Element) -> str:
        if element.kind not in ("Reply", "Forward"):
            return words.quote(self._block(element))
        # Someone else's words, in which no mention addresses the bot.
        text = _Reader(self._mentions, None)._block(element).replace("\xa0", " ")
        text = words.forwarded(text) if element.kind == "Forward" else words.quote(text)
        if self._in_command and element.kind == "Forward":
            self.forwarded.append(text)
        return "" if self._in_command or (element.kind == "Reply" and not self._quotes) else text


def _literal(element: _Element) -> str:
    if element.tag == "br":
        return "\n"
    return "".join(c if isinstance(c, str) else _literal(c) for c in element.children)
