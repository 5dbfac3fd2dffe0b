"""Cutting text into passages, and ranking them with SQLite's full-text search."""

import json
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import regex
from markdown_it import MarkdownIt

PASSAGE_CHARACTERS = 1200
QUERY_WORDS = 64
_HEADING = 200
_BATCH = 500
_MATCHES_SCORED = 4000

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# These scripts put no spaces between words, so each character is searched as one.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def cut(text: str) -> list[dict[str, str]]:
    """Whole paragraphs where they fit, each passage with the headings that it stands under."""
    lines = text.splitlines()
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines))
    # Each is its first line, the line after it, its level and its words.
    headings = [(0, 0, 0, "")] + [
        (token.map[0], token.map[1], int(token.tag[1]), tokens[position + 1].content)
        for position, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    passages: list[dict[str, str]] = []
    trail: dict[int, str] = {}
    for (start, body, level, words), (end, _, next_level, _) in pairwise(
        [*headings, (len(lines), 0, 0, "")]
    ):
        trail = {n: above for n, above in trail.items() if n < level} | {level: words}
        # A heading with only subheadings below it is found through their passages.
        if next_level <= level or len(words) > _HEADING or "".join(lines[body:end]).strip():
            heading = " > ".join(words[:_HEADING] for words in trail.values() if words)
            section = "\n".join(lines[start:end]).strip()
            passages += [{"heading": heading, "text": part} for part in _fitted(section)]
    return passages


def _fitted(text: str) -> Iterator[str]:
    at = 0
    while at < len(text):
        end = at + PASSAGE_CHARACTERS
        if end < len(text):
            breaks = (text.rfind(mark, at + 200, end) for mark in ("\n\n", "\n", ". ", " "))
            end = next((found + 1 for found in breaks if found > 0), end)
        if passage := text[at:end].strip():
            yield passage
        at = end


class Index:
    """Safe to use from threads, in which SQLite releases the interpreter's lock."""

    def __init__(self, passages: Iterable[dict[str, str]]) -> None:
        self._passages = list(passages)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(heading, text, content='', "
            "tokenize='porter unicode61 remove_diacritics 2')"
        )
        # Many rows to a statement: taking the interpreter's lock for each would hold up clicks.
        for first in range(0, len(self._passages), _BATCH):
            batch = self._passages[first : first + _BATCH]
            self._db.execute(
                "INSERT INTO passages(rowid, heading, text) SELECT ? + key, "
                "json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)",
                (first, json.dumps([[_spaced(p["heading"]), _spaced(p["text"])] for p in batch])),
            )

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        """Best first, by BM25. The query is only words: none of it is syntax."""
        words = list(dict.fromkeys(_WORD.findall(_spaced(query).lower())))[:QUERY_WORDS]
        with self._lock:
            if not (telling := self._telling(f'"{word}"' for word in words)):
                return []
            rows = self._db.execute(
                "SELECT rowid FROM passages WHERE passages MATCH ? "
                "ORDER BY bm25(passages, 2, 1) LIMIT ?",
                (" OR ".join(telling), limit),
            ).fetchall()
        return [dict(self._passages[number]) for (number,) in rows]

    def _telling(self, terms: Iterable[str]) -> list[str]:
        """The rarest. Scoring takes time for each match, and common words barely change a rank."""
        count = "SELECT count(*) FROM passages WHERE passages MATCH ?"
        counted = sorted((self._db.execute(count, (term,)).fetchone()[0], term) for term in terms)
        kept: list[str] = []
        total = 0
        for matches, term in counted:
            total += matches
            if matches and (total <= _MATCHES_SCORED or not kept):
                kept.append(term)
        return kept


def _spaced(text: str) -> str:
    return (
        text if text.isascii() else _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
    )
