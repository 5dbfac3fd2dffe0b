"""A strict OpenAI-compatible model server on loopback.

    model = FakeModel()
    await model.start()                       # or: async with FakeModel() as model
    model.script("text", {"json": "reply"}, rate_limit(), held := Hold("late"))
    model.respond = lambda body: "used when the script is empty"
    await held.arrived.wait(); held.release()

A call that nothing was scripted for gets a 400, which no client retries.
"""

import asyncio
import base64
import inspect
import json
import re
import time
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

KEY = "sk-fake-model-key-0123456789"
NAME = "fake-model"

_DATA = re.compile(r"data:(image/(?:png|jpeg|gif|webp)|application/pdf);base64,(.+)")
_ROLES = {"system", "developer", "user", "assistant", "tool"}
_PARAMETERS = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "temperature", "top_p", "n"),
    *("stop", "seed", "user", "stream", "tools", "tool_choice", "response_format"),
}


@dataclass
class Reply:
    message: dict
    finish_reason: str = "stop"


@dataclass
class Error:
    status: int
    message: str
    code: str | None = None
    headers: dict = field(default_factory=dict)


class Hold:
    """Keeps a call in flight: `arrived` is set when it comes, `release()` lets `reply` go."""

    def __init__(self, reply="Released."):
        self.reply = reply
        self.arrived = asyncio.Event()
        self.released = asyncio.Event()

    def release(self):
        self.released.set()


def error(status=500, message="The server had an error.", code=None):
    return Error(status, message, code)


def rate_limit(retry_after=0):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Error(429, "Rate limit reached for requests.", "rate_limit_exceeded", headers)


def cut_off(text="The first half of"):
    return Reply({"content": text}, "length")


def refusal(text="I can't help with that."):
    return Reply({"content": None, "refusal": text})


def filtered():
    return Reply({"content": None}, "content_filter")


def tool_calls(*calls):
    """Each call is (name, arguments); arguments given as text are sent as they are."""
    listed = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": _as_text(arguments)},
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    return Reply({"content": None, "tool_calls": listed}, "tool_calls")


class FakeModel:
    def __init__(self):
        self.requests = []
        """The body of every well-formed, authenticated call, in order of arrival."""
        self.rejected = []
        """Why each other call was turned away."""
        self.respond = None
        self.url = None
        self._script = deque()
        self._holds = []
        self._runner = None

    async def start(self):
        app = web.Application(client_max_size=32 * 2**20)
        app.router.add_post("/v1/chat/completions", self._complete)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def stop(self):
        self._release_all()
        await self._runner.cleanup()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.stop()

    @property
    def env(self):
        return {
            "SKILLRELAY_MODEL": f"openai/{NAME}",
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_BASE": self.url,
        }

    @property
    def prompts(self):
        """For each request, the text of all its messages."""
        return ["\n\n".join(map(text_of, body["messages"])) for body in self.requests]

    def script(self, *replies):
        """Queue replies: text, JSON values, a Hold, or what this module's functions return."""
        self._script.extend(replies)

    def hold(self, reply="Released."):
        """Queue a Hold and return it."""
        self.script(held := Hold(reply))
        return held

    def reset(self):
        """Forget everything, for tests that share one server."""
        self._release_all()
        self._script.clear()
        self.requests.clear()
        self.rejected.clear()
        self.respond = None

    def _release_all(self):
        while self._holds:
            self._holds.pop().release()

    async def _complete(self, request):
        body = await request.json()
        if fault := _fault(request.headers.get("Authorization", ""), body):
            self.rejected.append(fault.message)
            return _error_response(fault)
        self.requests.append(body)
        reply = await self._next_reply(body)
        if isinstance(reply, Error):
            return _error_response(reply)
        if not isinstance(reply, Reply):
            reply = Reply({"content": _as_text(reply)})
        read = len(json.dumps(body["messages"])) // 4
        written = len(json.dumps(reply.message)) // 4
        choice = {
            "index": 0,
            "message": {"role": "assistant", "refusal": None, **reply.message},
            "finish_reason": reply.finish_reason,
        }
        return web.json_response(
            {
                "id": f"chatcmpl-{len(self.requests)}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": body["model"],
                "choices": [choice],
                "usage": {
                    "prompt_tokens": read,
                    "completion_tokens": written,
                    "total_tokens": read + written,
                },
            }
        )

    async def _next_reply(self, body):
        if self._script:
            reply = self._script.popleft()
        elif self.respond:
            reply = self.respond(body)
            if inspect.isawaitable(reply):
                reply = await reply
        else:
            return Error(400, "The fake model has no reply scripted for this call.")
        if isinstance(reply, Hold):
            self._holds.append(reply)
            reply.arrived.set()
            await reply.released.wait()
            return reply.reply
        return reply


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _fault(authorization, body):
    if authorization != f"Bearer {KEY}":
        key = authorization.removeprefix("Bearer ")
        return Error(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
    if unknown := sorted(body.keys() - _PARAMETERS):
        return Error(400, f"Unrecognized request argument supplied: {unknown[0]}")
    if not body.get("model"):
        return Error(400, "You must provide a model parameter.")
    if body.get("stream"):
        return Error(400, "The fake model does not stream.")
    if not body.get("messages"):
        return Error(400, "Invalid 'messages': empty array.", "empty_array")
    for index, message in enumerate(body["messages"]):
        if message.get("role") not in _ROLES:
            return Error(400, f"Invalid value for 'messages[{index}].role'.", "invalid_value")
        if not _is_content(message) and not message.get("tool_calls"):
            return Error(400, f"Invalid type for 'messages[{index}].content'.", "invalid_type")
    if fault := next(_tool_faults(body), None):
        return Error(400, fault)
    return None


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def media_in(body):
    """The type and the bytes of each picture and PDF in a request."""
    parts = [
        p for m in body["messages"] if isinstance(m.get("content"), list) for p in m["content"]
    ]
    found = [_DATA.fullmatch(_address(part)) for part in parts if part["type"] != "text"]
    return [(each[1], base64.b64decode(each[2], validate=True)) for each in found]


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", ())]


def _address(part):
    if part.get("type") == "image_url":
        return part["image_url"]["url"]
    return part["file"]["file_data"] if part.get("type") == "file" else ""


def _is_content(message):
    """Only a user's message can hold pictures and PDFs."""
    content = message.get("content")
    if not (isinstance(content, list) and message["role"] == "user"):
        return isinstance(content, str)
    return all(
        part["text"] if part.get("type") == "text" else _DATA.fullmatch(_address(part))
        for part in content
    )


def _tool_faults(body):
    """What OpenAI, Anthropic or Gemini refuses."""
    tools = [tool["function"] for tool in body.get("tools", ())]
    calls = [call for message in body["messages"] for call in message.get("tool_calls") or ()]
    if tools and "response_format" in body:
        yield "Function calling with a response mime type is unsupported."
    for function in (*tools, *(call["function"] for call in calls)):
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function["name"]):
            yield f"Invalid function name {function['name']!r}."
    for schema in (tool["parameters"] for tool in tools):
        if schema.get("type") != "object" or "properties" not in schema:
            yield "Invalid schema for function: object schema missing properties."
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield "Invalid schema for function: a combination at the top level."
        if _lacks_items(schema):
            yield "Invalid schema for function: array schema missing items."
    for call in calls:
        try:
            json.loads(call["function"]["arguments"]).keys()
        except (ValueError, AttributeError):
            yield "A tool call's arguments must be a JSON object."
    answered = [m.get("tool_call_id") for m in body["messages"] if m["role"] == "tool"]
    if answered != [call["id"] for call in calls]:
        yield "Each tool call must be followed by one tool message."


def _lacks_items(schema):
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_lacks_items, schema))
    bare = schema.get("type") == "array" and "items" not in schema
    return bare or _lacks_items(list(schema.values()))


def _error_response(fault):
    kind = "server_error" if fault.status >= 500 else "invalid_request_error"
    body = {"error": {"message": fault.message, "type": kind, "param": None, "code": fault.code}}
    return web.json_response(body, status=fault.status, headers=fault.headers)
