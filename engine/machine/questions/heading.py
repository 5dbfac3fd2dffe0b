"""Which of an approval's messages may head its card, where the bot itself seems to speak."""

import re

from engine.machine.questions.model import Question
from engine.machine.transition import Transition

#: A value without spaces, such as an amount, an address or a path.
WORD = r"[\w@#+/.,:%-]{1,40}"
_LONGEST = 120
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}")


def of(tx: Transition, question: Question) -> str | None:
    """The first that is a short question in the operator's or the skill author's own words."""
    if question.kind != "approval" or question.more_messages or not question.poll:
        return None
    # A message tells of the call that its author foresaw, not of an edited one or a model's own.
    if question.editors or (question.call and tx.pending_call and tx.pending_call.by_model):
        return None
    sources = (stage.message or "" for stage in tx.step.own_approval)
    rendered = (stage.message for stage in tx.visit.approval or ())
    templates = dict(zip(rendered, sources, strict=False))
    for message in (need.terms.message or "" for need in question.poll.asked):
        text = message.strip()
        is_question = text.endswith("?") and len(text) <= _LONGEST and text.isprintable()
        # A policy's message is no template.
        if is_question and (message not in templates or _only_words(templates[message], text)):
            return text
    return None


def _only_words(template: str, text: str) -> bool:
    """Whether the template begins the text, and each of its values came out as one word."""
    written = _PLACEHOLDER.sub("\0", template).split()
    words = text.split()
    if len(written) != len(words) or not written[0].isalpha():
        return False
    return all(
        shape.count("\0") <= 2 and re.fullmatch(WORD.join(map(re.escape, shape.split("\0"))), word)
        for shape, word in zip(written, words, strict=True)
    )
