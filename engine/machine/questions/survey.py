"""Who is asked by an ask step, and what they have answered."""

from pydantic import BaseModel, ConfigDict

from engine.approvals.roster import Roster
from engine.machine.parts import Part
from engine.people import Person, Place


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: The option's position, and the form as typed.
    choice: int
    typed: Part[dict[str, str]]
    #: The form as the output has it.
    fields: Part[dict[str, object]]


class Survey(BaseModel):
    """It is replaced and never changed, so the cards that have been asked for can share it."""

    model_config = ConfigDict(frozen=True)

    #: One account for each person.
    people: tuple[Person, ...]
    #: The names of those who could not be asked. Nothing waits for them.
    unlisted: tuple[str, ...] = ()
    #: By the key of that account: their latest answer.
    replies: dict[str, Reply] = {}
    #: Whether its choices are options, and not one button for a form.
    has_options: bool = False
    #: Where it is asked, if not in the thread: a destination, or each one's own chat.
    to: tuple[str, Place] | None = None
    direct: bool = False
    remind_at: float | None = None

    @property
    def answered(self) -> list[Person]:
        return [person for person in self.people if person.key in self.replies]

    @property
    def awaited(self) -> list[Person]:
        return [person for person in self.people if person.key not in self.replies]

    @property
    def turnout(self) -> str:
        return f"{len(self.replies)} of {len(self.people) + len(self.unlisted)} answered"

    def asked_as(self, person: Person, roster: Roster) -> Person | None:
        """The account under which they were asked, whichever of theirs this is."""
        return next((asked for asked in self.people if roster.same(asked, person)), None)

    def reply_of(self, person: Person, roster: Roster) -> Reply | None:
        asked = self.asked_as(person, roster)
        return self.replies.get(asked.key) if asked else None

    def count(self, choice: int) -> int:
        return sum(reply.choice == choice for reply in self.replies.values())
