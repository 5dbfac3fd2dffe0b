"""POST /hooks/NAME: it answers once the run is stored, and waits for nothing that the run does."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Mapping
from http import HTTPStatus

import structlog
from aiohttp import web

from bots.api.calls import Denied, denying
from bots.api.hooks.senders import Delivery, Unverified, received
from bots.delivery.alerts import alert
from bots.surface import Surface
from engine.approvals.hooks import PREFIX, Hook
from engine.approvals.rules import requester_for
from engine.limits import shortened
from engine.machine.holds import KeyBusy
from engine.refusal import Unanswered
from engine.review.hooks import check_startable
from state.marks import Marks
from state.relay import Relay, run_id_for

log = structlog.get_logger()

#: For how long a sender's id is known. GitHub can redeliver for three days.
_ALIAS_SECONDS = 3 * 86400
#: Between two alerts about one hook and status.
_QUIET_SECONDS = 60
#: A burst waits its turn here, and so leaves clicks their connections to Redis.
_AT_ONCE = 16
#: More starts than this in a second are a burst.
_UNHURRIED = 10
_CLOSING_SECONDS = 2
_LONGEST_REASON = 2000


class Receiver:
    def __init__(self, relay: Relay, surfaces: Mapping[str, Surface]) -> None:
        self._relay, self._surfaces, self._marks = relay, surfaces, Marks(relay.redis)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._latest: deque[float] = deque(maxlen=_UNHURRIED)
        self._quiet_until: dict[tuple[str, int], float] = {}
        self._alerts: set[asyncio.Task[None]] = set()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, self._handle) for path in ("/hooks/{name}", "/hooks/{name}/")]

    async def aclose(self) -> None:
        if self._alerts:
            _, late = await asyncio.wait(self._alerts, timeout=_CLOSING_SECONDS)
            for task in late:
                task.cancel()

    async def _handle(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        hook = self._relay.rules.hooks.get(name)
        if hook is None:
            return _error(HTTPStatus.NOT_FOUND, "There is no such hook. Check the address.")
        try:
            with denying():
                delivery = await received(hook, request)
                async with self._turns:
                    answer = await self._take(name, hook, delivery)
        except Unverified as error:
            log.warning("webhook not verified", hook=name, reason=str(error))
            challenge = {"WWW-Authenticate": "Bearer"} if hook.verify == "bearer" else {}
            return _error(HTTPStatus.UNAUTHORIZED, str(error), challenge)
        except Denied as denied:
            reason = shortened(self._relay.secrets.scrub(str(denied)), _LONGEST_REASON)
            self._report(name, hook, denied.status, reason)
            is_early = denied.status == HTTPStatus.TOO_MANY_REQUESTS
            return _error(denied.status, reason, {"Retry-After": "60"} if is_early else {})
        if answer is None:
            return web.Response(status=HTTPStatus.NO_CONTENT)
        return web.json_response(answer, status=HTTPStatus.ACCEPTED)

    async def _take(self, name: str, hook: Hook, delivery: Delivery) -> dict[str, object] | None:
        """None if it is not meant to start a run."""
        relay = self._relay
        # A sender can repeat its secret in a header, and a filter would change it past knowing.
        headers = relay.secrets.scrub(dict(delivery.headers))
        inputs = None if delivery.is_ping else hook.inputs_for(delivery.body, headers)
        if inputs is None:
            return None
        key = delivery.key and json.dumps([PREFIX, name, delivery.key])
        if key and delivery.alias and (earlier := await self._earlier(name, delivery.alias, key)):
            return {"run_id": earlier}
        place = relay.rules.destinations[hook.to]
        if place.surface not in self._surfaces:
            raise Unanswered(f"{place.surface.title()}, where {hook.to} is, is not connected.")
        skill = await relay.skill(hook.skill)
        check_startable(skill)
        try:
            # In a burst, the work of the first runs would hold up the answers to the last.
            run = await relay.start(
                skill, inputs, requester_for(name), place, key=key, lazily=self._is_burst()
            )
        except KeyBusy as busy:
            log.info("webhook skipped", hook=name, reason=busy.what)
            return {"run_id": busy.run_id, "skipped": True}
        return {"run_id": run.id}

    def _is_burst(self) -> bool:
        """Counts this start too."""
        now, latest = time.monotonic(), self._latest
        is_burst = len(latest) == _UNHURRIED and now - latest[0] < 1
        latest.append(now)
        return is_burst

    async def _earlier(self, name: str, alias: str, key: str) -> str | None:
        """The run that another body has started under the same id of the sender's."""
        own, mark = run_id_for(key), PREFIX + run_id_for(json.dumps([name, alias]))
        first = await self._marks.add(mark, own, _ALIAS_SECONDS)
        if first is None or first == own:
            return None
        if await self._relay.has_run(first):
            return first
        await self._marks.put(mark, own, _ALIAS_SECONDS)  # A refusal uses up no id.
        return None

    def _report(self, name: str, hook: Hook, status: HTTPStatus, reason: str) -> None:
        log.warning("webhook refused", hook=name, status=int(status), reason=reason)
        rules, now = self._relay.rules, time.monotonic()
        if not rules.notify_failures or now < self._quiet_until.get((name, status), 0):
            return
        self._quiet_until[name, status] = now + _QUIET_SECONDS
        text = (
            f"The {name} webhook did not start {hook.skill}, and its sender got a {int(status)}. "
            f"{reason}\nFor a minute, more refusals like this are only logged."
        )
        place = rules.destinations[rules.notify_failures]
        task = asyncio.create_task(alert(self._surfaces, place, text))
        self._alerts.add(task)
        task.add_done_callback(self._alerts.discard)


def _error(status: HTTPStatus, text: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": text}, status=status, headers=headers)
