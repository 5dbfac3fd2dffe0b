"""How history and audit entries are made small: what repeats the text before takes no room."""

import zlib
from base64 import b64decode, b64encode

_PERSON = (
    '"by":[{"surface":"slack","id":"U0","name":"","outside":null,"guest":false,"email":null,'
    '"sign_in":null,"groups":[]}]'
)
_NOBODY = '"by":[]'
_USUAL = (
    ("started", _PERSON, '"inputs":{}'),
    ("placed", _NOBODY, '"thread":{"surface":"teams","conversation":"","thread":""}'),
    ("ended", _NOBODY, '"reason":"completed","message":null'),
    ("approved", _NOBODY, '"how":"approved","tool":"","arguments":{}'),
    ("write_started", _NOBODY, '"item":1,"of":1,"tool":"","arguments":{}'),
    ("write_finished", _NOBODY, '"tool":"","is_error":false,"result":""'),
    ("charged", _NOBODY, '"skill":"","model":"","tokens":1,"credits":0.0,"money":null,"ms":1'),
    ("reply", _NOBODY, '"tokens":1,"text":"","model":"","calls":[]'),
    ("schema_checked", _NOBODY, '"skill":"","model":"","matches":true'),
    ("step_completed", _NOBODY, '"way":"next"'),
    ("asked", _NOBODY, '"kind":"confirmation","text":""'),
    ("chose", _PERSON, '"label":"","values":{}'),
    ("answered", _PERSON, '"fields":{},"how":"answered","label":""'),
    ("step_completed", _NOBODY, '"way":0'),
    ("step_jumped", _NOBODY, ""),
    ("step_started", _NOBODY, '"visit":1'),
    ("prompt", _NOBODY, '"text":""'),
)
#: Stands before a text that has nothing before it. Its every byte is part of the stored format.
VOCABULARY = b'{"run":"","skill":"","at":1' + b"".join(
    f'{{"question":1,"number":1,"at":1,"what":"{what}","step":"","within":[],{by},'
    f'"detail":{{{detail}}}}}\n'.encode()
    for what, by, detail in _USUAL
)
#: How far back deflate can look.
WINDOW = 32_768
#: Reading in what came before costs time, so a short text looks back little further than this.
_NEAR = 6_000
_RAW = -zlib.MAX_WBITS


def pack(text: bytes, before: bytes = VOCABULARY) -> str:
    """With a checksum, and in base64, since commits and replies are text."""
    deflater = zlib.compressobj(wbits=_RAW, memLevel=5, zdict=before[-(_NEAR + 2 * len(text)) :])
    return b64encode(_checksum(text) + deflater.compress(text) + deflater.flush()).decode()


def unpack(packed: str, before: bytes = VOCABULARY) -> bytes:
    stored = b64decode(packed)
    text = zlib.decompressobj(_RAW, before).decompress(stored[4:])
    if _checksum(text) != stored[:4]:
        raise zlib.error("A stored entry is damaged, or one before it is missing.")
    return text


def _checksum(text: bytes) -> bytes:
    return zlib.crc32(text).to_bytes(4)
