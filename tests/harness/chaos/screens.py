"""What the people of the crash test can see of one case, so that nobody searches a whole fake."""

import copy
import re
from dataclasses import dataclass, field

from tests.harness.chats.platform import RUN_ID

#: Each story has a case, which is its write's title. Several writes each add a letter.
CASE = re.compile(r"case-\d+")
LETTERED = re.compile(r"case-\d+[a-z]")
_ANSWER = re.compile(r"answer:(\d+):\d+:(\w+)")


@dataclass
class Question:
    run: str
    #: Its cards as they were posted, as on a screen that has not caught up, and as they are now.
    posted: list = field(default_factory=list)
    copies: list = field(default_factory=list)

    @property
    def is_outcome(self):
        return "It happened" in self.posted[0].labels

    @property
    def is_settled(self):
        return any(self.posted[0].labels[0] not in card.labels for card in self.copies)

    @property
    def titles(self):
        """Of its calls."""
        words = self.posted[0].words
        return sorted(set(LETTERED.findall(words) or CASE.findall(words)))

    def says(self, pattern):
        return any(re.search(pattern, card.words, re.I) for card in self.copies)


class Screen:
    def __init__(self):
        self.messages, self.private, self.forms = [], [], []
        self.questions, self.run_cards = {}, []

    def add(self, message, buttons):
        if message.only_for:
            self.private.append(message)
            return
        self.messages.append(message)
        if found := _ANSWER.search(str(buttons)):
            question = self.questions.setdefault(found.groups(), Question(found[2]))
            question.posted.append(copy.copy(message))
            question.copies.append(message)
        elif RUN_ID.search(message.words):
            self.run_cards.append(message)

    @property
    def version(self):
        """Changes with whatever is shown, and costs less than reading that."""
        return len(self.private) + len(self.forms) + sum(1 + m.edits for m in self.messages)

    @property
    def runs(self):
        """The ids of those that have a card or have asked something."""
        asked = {question.run for question in self.questions.values()}
        return asked | {RUN_ID.search(card.words)[1] for card in self.run_cards}
