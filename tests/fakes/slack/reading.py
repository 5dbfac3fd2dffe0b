"""What a message does on a reader's screen: its words, its links, and whom it pings."""

import re

MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
TAGGED_PING = re.compile(r"<(@[UW]\w*|!(?:channel|here|everyone|group|subteam\^\w+))(?:\|[^<>]*)?>")
BARE_PING = re.compile(r"(?<![\w<])@(channel|here|everyone)\b")


def nodes(value):
    """Every object in a tree of blocks, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _shown(mrkdwn):
    return unescape(MARKUP.sub(lambda tag: tag[2] or tag[1], mrkdwn))


def words(value):
    """The text on screen, less the controls. A mention reads `@U123`; emphasis marks stay."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(words, value)))
    if not isinstance(value, dict):
        return ""
    match value.get("type"):
        case "mrkdwn":
            return _shown(value["text"])
        case "plain_text":
            return unescape(value["text"])
        case "text" | "markdown" | "raw_text":
            return value["text"]
        case "link":
            return value.get("text") or value["url"]
        case "date":
            return value["fallback"]
        case "table":
            return "\n".join(" | ".join(map(words, row)) for row in value["rows"])
        case "user":
            return "@" + value["user_id"]
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return "".join(map(words, value["elements"]))
        case "actions" | "button":
            return ""
    return words(list(value.values()))


def pings(text, blocks):
    """The live mentions, as `@U123`, `!channel` or `!subteam^S1`. Code does not disarm one."""
    found = set(TAGGED_PING.findall(text))
    for node in nodes(blocks):
        match node.get("type"):
            case "mrkdwn" | "markdown":
                found.update(TAGGED_PING.findall(node["text"]))
                if not node.get("verbatim"):
                    found.update("!" + name for name in BARE_PING.findall(node["text"]))
            case "user":
                found.add("@" + node["user_id"])
            case "usergroup":
                found.add("!subteam^" + node["usergroup_id"])
            case "broadcast":
                found.add("!" + node["range"])
    return found


def links(blocks):
    """Each link as (address, label)."""
    found = []
    for node in nodes(blocks):
        if node.get("type") == "mrkdwn":
            tags = MARKUP.findall(node["text"])
            found += [(unescape(to), unescape(as_ or to)) for to, as_ in tags if "://" in to]
        elif node.get("type") == "link":
            found.append((node["url"], node.get("text") or node["url"]))
    return found
