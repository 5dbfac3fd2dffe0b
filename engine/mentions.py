"""How a person who is mentioned in a command is written: `@Ana Lopez (slack:U012AB)`."""

import re

#: These would end the name, or split a list or an argument in the middle of it.
_RESERVED = '@(),="“”„`\n'
_LONGEST_NAME = 100
_BLANKED = str.maketrans(dict.fromkeys(_RESERVED, " "))

MENTION = re.compile(rf"@[^{_RESERVED}]{{1,{_LONGEST_NAME}}} \(((?:slack|teams):[\w-]+)\)")


def mention(name: str, principal: str) -> str:
    """People choose their own names, so no name can pass for a second mention."""
    shown = " ".join(name.translate(_BLANKED).split())[:_LONGEST_NAME].strip()
    return f"@{shown or 'someone'} ({principal})"


def principals_in(text: str) -> list[str]:
    """Whom the text mentions, if it holds only mentions. Otherwise the text, unless it is blank."""
    rest = MENTION.sub("", text).strip()
    return [text.strip()] if rest else MENTION.findall(text)
