"""Block Kit's shapes and limits. Each check yields what is wrong, with a JSON pointer to it."""

import json

from tests.fakes.slack.reading import nodes

ALL_BLOCKS = 13_000
CONTROLS = {"button", "static_select", "multi_static_select", "radio_buttons", "checkboxes"}
CONTROLS |= {"users_select"}
FIELDS = CONTROLS - {"button"} | {"plain_text_input", "number_input"}
RICH_PARTS = {"rich_text_section", "rich_text_list", "rich_text_preformatted", "rich_text_quote"}
RICH_LEAVES = {
    "text": "text",
    "link": "url",
    "emoji": "name",
    "user": "user_id",
    "usergroup": "usergroup_id",
    "channel": "channel_id",
    "broadcast": "range",
    "date": "format",
}


def size(blocks):
    """The characters of text over all blocks."""
    return sum(len(node["text"]) for node in nodes(blocks) if isinstance(node.get("text"), str))


def block_problems(blocks, *, modal=False):
    yield from _count(blocks, "/blocks", 100 if modal else 50, least=0)
    if not isinstance(blocks, list):
        return
    for index, block in enumerate(blocks):
        yield from _block(block, f"/blocks/{index}", modal)
    yield from _unique(blocks, "block_id", "/blocks")
    tables = [block for block in blocks if block.get("type") == "table"]
    if len(tables) > 1:
        yield _problem("only_one_table_allowed", "/blocks")
    if size(tables) > 10_000:
        yield _problem("tables must total less than 10001 characters", "/blocks")
    if size([block for block in blocks if block.get("type") == "markdown"]) > 12_000:
        yield _problem("markdown blocks must total less than 12001 characters", "/blocks")


def view_problems(view):
    if view.get("type") != "modal":
        yield _problem("must be a modal", "/view/type")
    yield from _text(view.get("title"), "/view/title", 24, plain=True)
    for key in {"submit", "close"} & view.keys():
        yield from _text(view[key], f"/view/{key}", 24, plain=True)
    yield from _string(view.get("private_metadata", ""), "/view/private_metadata", 3000, least=0)
    yield from _string(view.get("callback_id", ""), "/view/callback_id", 255, least=0)
    yield from block_problems(view.get("blocks"), modal=True)
    if "submit" not in view and any(node.get("type") == "input" for node in nodes(view)):
        yield _problem("must define `submit` to use an input block", "/view")


def _problem(what, at):
    return f"[ERROR] {what} [json-pointer:{at}]"


def _string(value, at, most, least=1):
    if not isinstance(value, str):
        yield _problem("must provide a string", at)
    elif len(value) < least:
        yield _problem("must be more than 0 characters", at)
    elif len(value) > most:
        yield _problem(f"must be less than {most + 1} characters", at)


def _count(items, at, most, least=1):
    if not isinstance(items, list):
        yield _problem("must provide an array", at)
    elif len(items) < least:
        yield _problem("must provide at least 1 items", at)
    elif len(items) > most:
        yield _problem(f"no more than {most} items allowed", at)


def _unique(items, key, at):
    values = [item[key] for item in items if key in item]
    if len(values) != len(set(values)):
        yield _problem(f"`{key}` already exists", at)


def _text(text, at, most, *, plain=False):
    own_keys = {"plain_text": "emoji"} | ({} if plain else {"mrkdwn": "verbatim"})
    if not isinstance(text, dict) or text.get("type") not in own_keys:
        yield _problem(f"must be a text object of type {' or '.join(own_keys)}", at)
        return
    for key in text.keys() - {"type", "text", own_keys[text["type"]]}:
        yield _problem(f"invalid additional property: {key}", at)
    yield from _string(text.get("text"), f"{at}/text", most)


def _block(block, at, modal):
    if "block_id" in block:
        yield from _string(block["block_id"], f"{at}/block_id", 255)
    elements = block.get("elements") or []
    match block.get("type"):
        case "divider":
            pass
        case "header":
            yield from _text(block.get("text"), f"{at}/text", 150, plain=True)
        case "section":
            if "text" in block or "fields" not in block:
                yield from _text(block.get("text"), f"{at}/text", 3000)
            if "fields" in block:
                yield from _count(block["fields"], f"{at}/fields", 10)
                for index, field in enumerate(block["fields"]):
                    yield from _text(field, f"{at}/fields/{index}", 2000)
            if "accessory" in block:
                yield from _element(block["accessory"], f"{at}/accessory", CONTROLS)
        case "context":
            yield from _count(elements, f"{at}/elements", 10)
            for index, element in enumerate(elements):
                yield from _text(element, f"{at}/elements/{index}", 3000)
        case "actions":
            yield from _count(elements, f"{at}/elements", 25)
            yield from _unique(elements, "action_id", f"{at}/elements")
            for index, element in enumerate(elements):
                yield from _element(element, f"{at}/elements/{index}", CONTROLS)
        case "input":
            yield from _text(block.get("label"), f"{at}/label", 2000, plain=True)
            if "hint" in block:
                yield from _text(block["hint"], f"{at}/hint", 2000, plain=True)
            yield from _element(block.get("element", {}), f"{at}/element", FIELDS)
        case "image":
            yield from _string(block.get("image_url"), f"{at}/image_url", 3000)
            yield from _string(block.get("alt_text"), f"{at}/alt_text", 2000)
        case "markdown" if not modal:
            yield from _string(block.get("text"), f"{at}/text", 12_000)
        case "rich_text":
            yield from _rich(block, at, RICH_PARTS)
        case "table" if not modal:
            yield from _table(block, at)
        case other:
            yield _problem(f"unsupported type: {other}", f"{at}/type")


def _table(table, at):
    yield from _count(table.get("rows"), f"{at}/rows", 100)
    yield from _count(table.get("column_settings", []), f"{at}/column_settings", 20, least=0)
    for number, row in enumerate(table.get("rows") or []):
        yield from _count(row, f"{at}/rows/{number}", 20)
        for index, cell in enumerate(row):
            here = f"{at}/rows/{number}/{index}"
            if cell.get("type") == "rich_text":
                yield from _rich(cell, here, RICH_PARTS)
            elif cell.get("type") == "raw_text":
                yield from _string(cell.get("text"), f"{here}/text", 10_000)
            else:
                yield _problem(f"unsupported type: {cell.get('type')}", here)


def _rich(parent, at, allowed):
    yield from _count(parent.get("elements"), f"{at}/elements", ALL_BLOCKS)
    for index, element in enumerate(parent.get("elements") or []):
        here, kind = f"{at}/elements/{index}", element.get("type")
        if kind not in allowed:
            yield _problem(f"unsupported type: {kind}", here)
        elif kind == "rich_text_list":
            yield from _rich(element, here, {"rich_text_section"})
        elif kind in RICH_PARTS:
            yield from _rich(element, here, RICH_LEAVES)
        elif kind == "date" and not isinstance(element.get("timestamp"), int):
            yield _problem("must provide an integer", f"{here}/timestamp")
        else:
            yield from _string(element.get(RICH_LEAVES[kind]), here, ALL_BLOCKS)


def _element(element, at, allowed):
    kind = element.get("type")
    if kind not in allowed:
        yield _problem(f"unsupported element type: {kind}", at)
        return
    for key, most in {"action_id": 255, "value": 2000, "url": 3000, "initial_value": 3000}.items():
        if key in element:
            yield from _string(element[key], f"{at}/{key}", most, least=key != "initial_value")
    if "placeholder" in element:
        yield from _text(element["placeholder"], f"{at}/placeholder", 150, plain=True)
    if kind == "button":
        yield from _text(element.get("text"), f"{at}/text", 75, plain=True)
        if element.get("style", "primary") not in ("primary", "danger"):
            yield _problem("must be a valid enum value", f"{at}/style")
    elif kind == "plain_text_input":
        if element.get("max_length", 0) > 3000:
            yield _problem("must be less than 3001", f"{at}/max_length")
    elif kind == "users_select":
        if not element.get("initial_user", "U").startswith(("U", "W")):
            yield _problem("must be a user id", f"{at}/initial_user")
    elif kind == "number_input":
        if "is_decimal_allowed" not in element:
            yield _problem("missing required field: is_decimal_allowed", at)
    else:
        yield from _options(element, at, select=kind.endswith("select"))


def _options(element, at, *, select):
    options = element.get("options") or []
    yield from _count(options, f"{at}/options", 100 if select else 10)
    yield from _unique(options, "value", f"{at}/options")
    for index, option in enumerate(options):
        yield from _text(option.get("text"), f"{at}/options/{index}/text", 75, plain=select)
        if "description" in option:
            yield from _text(option["description"], f"{at}/options/{index}/description", 75)
        yield from _string(option.get("value"), f"{at}/options/{index}/value", 150)
    initial = [element["initial_option"]] if "initial_option" in element else []
    for option in element.get("initial_options", initial):
        if option not in options:
            yield _problem(f"initial option {json.dumps(option)} must be one of the options", at)
