"""A test's thread: the transcript that its turns share, and the files that were attached."""

from collections.abc import Iterable, Mapping

from engine import limits
from engine.conversation import Attachment, Entry, Summary
from engine.machine.effects import CallModel
from engine.machine.questions.model import Standing
from engine.machine.run import Run
from engine.models import attachments
from engine.models.history import History
from engine.models.messages import Message
from engine.people import Person, Place


class Thread:
    """Its transcript is never summed up."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._contents: dict[Attachment, bytes] = {}
        #: The words that began the conversation.
        self.opening: str | None = None
        self.opener: Person | None = None
        #: What was written since the last turn, and not to the bot.
        self.overheard: list[Entry] = []
        #: The first run's, which the later ones share.
        self.place: Place | None = None
        #: The standing approvals that have been given here, and not ended.
        self.standing: list[Standing] = []

    def attach(self, files: Mapping[str, bytes]) -> list[Attachment]:
        new = {
            Attachment(surface="test", name=name, source=str(number)): content
            for number, (name, content) in enumerate(files.items(), len(self._contents))
        }
        self._contents |= new
        return list(new)

    def transcribe(self, entries: Iterable[Entry]) -> None:
        self._entries += entries

    def history(self, run: Run) -> History:
        entries = [(str(number), entry) for number, entry in enumerate(self._entries)]
        return History(Summary(), entries).before(run.id)

    def messages(self, work: CallModel, run: Run) -> list[Message]:
        """All that the model is sent."""
        messages = list(work.request.messages)
        for at, files in work.attachments.items():
            opened = [
                attachments.opened(f.name, self._contents[f], limits.TOOL_RESULT_FOR_MODEL, str)
                for f in files[: limits.ATTACHMENTS]
            ]
            messages[at] = attachments.attached(messages[at], opened)
        if not (work.history and run.transcript):
            return messages
        return self.history(run).put_before(messages, work.prompt, run.requester)
