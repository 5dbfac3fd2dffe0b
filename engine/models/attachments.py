"""Attached files, as parts of a message to a model."""

import base64
import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.models.history import quoted
from engine.models.messages import Message

#: By how they begin, since a chat's own word for a pasted picture can be just "image/*".
_MEDIA = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}


@dataclass(frozen=True)
class Opened:
    """A file as a model gets it: a text, a picture or a PDF, or only why it is left out."""

    name: str
    text: str = ""
    media_type: str | None = None
    content: bytes = b""
    #: What the model goes without, as a sentence for it and for the thread.
    left_out: str | None = None


def left_out(name: str, why: str) -> Opened:
    return Opened(name, left_out=f"The file {name} was left out. {why}")


def opened(name: str, content: bytes, most_characters: int, scrub: Callable[[str], str]) -> Opened:
    if media_type := next((kind for kind, start in _MEDIA.items() if start.match(content)), None):
        return Opened(name, media_type=media_type, content=content)
    try:
        # Windows saves "Unicode" text, and PowerShell its output, as UTF-16.
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = scrub(content.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        why = "I can read UTF-8 text, PDFs, and PNG, JPEG, GIF and WebP pictures, and it is none."
        return left_out(name, why)
    cut = (
        f"Only the first {most_characters:,} of the {len(text):,} characters of {name} were read. "
        "The operator can raise models.max_result_characters."
    )
    return Opened(name, text[:most_characters], left_out=cut if text[most_characters:] else None)


def attached(message: Message, files: Sequence[Opened]) -> Message:
    texts, media = [message["content"]], []
    for file in files:
        if file.text or not file.left_out:
            texts.append(quoted(f"The attached file {file.name}", file.text))
        if file.left_out:
            texts.append(quoted("What you were not given", file.left_out))
        if file.media_type:
            media.append(_part(file))
    text = "\n\n".join(texts)
    return message | {"content": [{"type": "text", "text": text}, *media] if media else text}


def _part(file: Opened) -> Message:
    url = f"data:{file.media_type};base64,{base64.b64encode(file.content).decode()}"
    if file.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": file.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
