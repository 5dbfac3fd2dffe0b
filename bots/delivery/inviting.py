"""Sending a sign-in link to the one person whose account a run waits for."""

import structlog

from bots.delivery.progress import PATIENCE_ELSEWHERE, Progress, Trying
from bots.delivery.sending import faults_rejected
from bots.surface import SendError, Unreachable
from bots.views.accounts import invitation
from engine.machine import events
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.people import Person
from engine.refusal import Refused, Unanswered
from state.commit.jobs import Later
from state.runs.mailbox import PROGRESS, Mailbox
from state.sign_ins import SignIns

log = structlog.get_logger()


class Inviter(Trying):
    async def invite(self, box: Mailbox, question: Question, progress: Progress) -> None:
        """After the thread's note. Each attempt makes its own link, so that none is stored."""
        try:
            await self._invite(box, question, progress)
        except Unanswered:
            raise Later(self.timings.backoff) from None
        except (SendError, Refused) as error:
            if isinstance(error, SendError):
                await self._try_again_later(box, progress, error, PATIENCE_ELSEWHERE)
            # The run waits on: its note and their inbox each have a button for a link.
            log.warning("sign-in link given up", run_id=box.run.id, reason=repr(error))

    async def _invite(self, box: Mailbox, question: Question, progress: Progress) -> None:
        run, sign_ins = await self.relay.read(box.run.id), SignIns(self.relay)
        server, account = question.server, self.relay.account_of(run.acting)
        if not (server and account and run.question and run.question.number == question.number):
            return
        await box.note(PROGRESS, progress.stored)
        await sign_ins.enlist(run, account)
        if server in await self.relay.accounts.connected(account):
            await self.relay.apply(run.id, events.SignedIn(server))
            return
        url = await sign_ins.link(account, server)
        with faults_rejected(run):
            await self._send_link(run, server, url)

    async def _send_link(self, run: Run, server: str, url: str) -> None:
        whose = f", which the token {run.requester.id} started," if run.owner else ""
        view = invitation(server, url, f"{run.title}{whose} needs your own {server} account.")
        if run.thread and not (run.owner or run.occasion):
            await self.surface(run.thread).send_private(run.thread, run.requester, view, None)
            return
        person = await self._owner(run)
        surface = self.surfaces[person.surface]
        await surface.send_private(await surface.direct(person), person, view, None)

    async def _owner(self, run: Run) -> Person:
        """On the platform of the run's requester or owner, or else on any that has them."""
        acting = run.acting
        if acting.surface in self.surfaces:
            return acting
        principals = self.relay.rules.roster.aliases(acting)
        for person in await self.relay.identities.people(principals, self.surfaces):
            return person
        raise Unreachable(f"{acting.name} was not found in chat.")
