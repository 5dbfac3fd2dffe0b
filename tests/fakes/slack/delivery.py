"""Carries Slack's payloads to the app: signed over HTTP, or in a Socket Mode envelope."""

import asyncio
import hashlib
import hmac
import json
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

# Slack allows 3 s. That is the benchmarks' to measure: a busy test machine must not fail on it.
PATIENCE = 20


@dataclass
class Delivery:
    kind: str  # Socket Mode's names: slash_commands, interactive, events_api
    payload: dict

    def encode(self):
        if self.kind == "events_api":
            return json.dumps(self.payload), "application/json"
        fields = self.payload
        if self.kind == "interactive":
            fields = {"payload": json.dumps(self.payload)}
        return urlencode(fields), "application/x-www-form-urlencoded"


@dataclass
class Ack:
    delivery: Delivery
    status: int
    body: dict
    seconds: float


def signature(secret, body, age=0):
    """The headers that sign `body` as if it had been sent `age` seconds ago."""
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": "v0=" + digest.hexdigest()}


async def over_http(session, url, delivery, *, secret, age=0, retry=0):
    body, content_type = delivery.encode()
    headers = {"Content-Type": content_type} | (signature(secret, body, age) if secret else {})
    if retry:
        headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
    timeout = aiohttp.ClientTimeout(total=PATIENCE)
    async with session.post(url, data=body.encode(), headers=headers, timeout=timeout) as response:
        text = await response.text()
        if text and response.content_type == "application/json":
            return response.status, json.loads(text)
        return response.status, {"text": text} if text else {}


class Sockets:
    """The app's Socket Mode connections. Payloads go to each in turn."""

    def __init__(self):
        self.open = []
        self._acks = {}
        self._connected = asyncio.Event()

    async def serve(self, request):
        if len(self.open) >= 10:
            raise web.HTTPTooManyRequests
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.open) + 1})
        self.open.append(socket)
        self._connected.set()
        try:
            async for frame in socket:
                ack = frame.json()
                if waiting := self._acks.get(ack["envelope_id"]):
                    waiting.set_result(ack.get("payload") or {})
        finally:
            self._forget(socket)
        return socket

    def _forget(self, socket):
        if socket in self.open:
            self.open.remove(socket)
        if not self.open:
            self._connected.clear()

    async def refresh(self):
        """Ask the app to reconnect, as Slack does every few hours."""
        for socket in list(self.open):
            self._forget(socket)
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def send(self, delivery, *, retry=0):
        id = str(uuid.uuid4())
        envelope = {"envelope_id": id, "type": delivery.kind, "payload": delivery.payload}
        envelope["accepts_response_payload"] = delivery.kind != "events_api"
        if delivery.kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        self._acks[id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(PATIENCE):
                await self._connected.wait()
                self.open.append(self.open.pop(0))
                await self.open[-1].send_json(envelope)
                return 200, await self._acks[id]
        finally:
            del self._acks[id]
