"""The message step."""

import re

from engine.machine import flow, naming
from engine.machine.effects import Remark, Say
from engine.machine.transition import StepFailure, Transition
from engine.machine.visit import Visit
from engine.skills.step_parts import Attach
from engine.tools.types import WrittenFile

_BOM = "\ufeff"
_LONGEST_NAME = 200
_NOT_IN_NAMES = re.compile(r'[\\/:*?"<>|#%]')


def move(tx: Transition, visit: Visit) -> None:
    step = tx.step
    text = tx.render(step.message or "", "message").strip("\n")
    file = _file(tx, step.attach) if step.attach else None
    notify = list(naming.principals(tx, step.notify or (), "notify", may_be_empty=True))
    flow.produce(tx, text)
    if not (text.strip() or file or notify):
        return
    place = tx.rules.destinations.get(step.to or "")
    if step.to and not place:
        tx.post(Remark(text=f'There is no destination "{step.to}", so the message stays here.'))
    to = step.to if place else None
    tx.record("said", text=text, to=to, notify=notify, file=file and file.name)
    # A file waits in the outbox, so a loop of them is bounded as the history is.
    tx.run.unattended_size += len(file.content) if file else 0
    tx.post(Say(step=step.id, text=text, to=to, place=place, notify=notify, file=file))


def _file(tx: Transition, attach: Attach) -> WrittenFile:
    written = " ".join(tx.render(attach.name, "file's name").split())
    name = "".join(c if c.isprintable() else "_" for c in _NOT_IN_NAMES.sub("_", written))
    if not name.strip(". ") or len(name) > _LONGEST_NAME:
        raise StepFailure(
            f"Its file needs a name of 1 to {_LONGEST_NAME} characters. Correct attach.name."
        )
    content = tx.render(attach.content, "file")
    if name.lower().endswith(".csv") and not content.isascii():
        content = _BOM + content.removeprefix(_BOM)  # Without it, Excel misreads UTF-8.
    return WrittenFile(name=name, content=content)
