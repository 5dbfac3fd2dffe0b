"""Strict stand-ins on loopback, each in one provider's own wire format.

    async with Anthropic() as provider:
        provider.script(("put", {"n": 1}), "Done.")     # a call, then a text
        configuration = {"models": {"default": "m", "available": {"m": provider.route}}}

Each signs its replies and refuses a request that does not bring them back as its provider
documents. A reply's `thought` is what the model was thinking, which the signature covers.
"""

import base64
import hashlib
import itertools
import json
import os
import re
from collections import deque
from uuid import uuid4

from aiohttp import web

KEY = "stand-in-key-0123456789"


class Invalid(Exception):
    """The provider would answer 400."""


def sign(*parts):
    return base64.b64encode(
        hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()
    ).decode()


class Provider:
    """A subclass gives `model`, `path`, `check`, `reply` and `results`."""

    base = ""
    options = None

    def __init__(self):
        self.requests, self.rejected = [], []
        self.thought = "Let me see."
        self._script = deque()
        #: What must come back, one entry for each call that it has made.
        self._issued = []

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def route(self):
        route = {"model": self.model, "api_base": self.url + self.base, "api_key": KEY}
        return route | {"options": self.options or {}}

    def script(self, *turns):
        """Each is a text, a call, a response, or a function that changes the reply "Half"."""
        self._script.extend(turns)

    async def _handle(self, request):
        if not request.path.endswith(self.path):
            self.rejected.append(f"There is no {request.path}.")
            return web.json_response({"error": {"message": "Not found."}}, status=404)
        body = await request.json()
        try:
            self.check(body)
            if not self._script:
                raise Invalid("No reply is scripted for this call.")
        except Invalid as fault:
            self.rejected.append(str(fault))
            error = {"type": "invalid_request_error", "code": 400, "message": str(fault)}
            return web.json_response({"error": error, "message": str(fault)}, status=400)
        self.requests.append(body)
        turn = self._script.popleft()
        if isinstance(turn, web.Response):
            return turn
        if callable(turn):
            turn(reply := self.reply(body, "Half", None, "half"))
            return web.json_response(reply)
        text, call = (turn, None) if isinstance(turn, str) else ("", turn)
        return web.json_response(self.reply(body, text, call, f"call_{uuid4().hex[:24]}"))

    def _expect(self, returned, message):
        if returned != self._issued:
            raise Invalid(message)


class Anthropic(Provider):
    """A thinking block is bound to the system text, the tools and every message before it."""

    model, path = "anthropic/claude-sonnet-5-5", "/v1/messages"

    def bound_to(self, body):
        return body.get("system"), body.get("tools")

    def thinking(self, block):
        """A thinking block's text and signature, or None for another block."""
        return (block["thinking"], block["signature"]) if block["type"] == "thinking" else None

    def is_forced(self, body):
        return body.get("tool_choice", {}).get("type") in ("any", "tool")

    def check_blocks(self, messages):
        for message in messages:
            kinds = [block["type"] for block in message["content"]]
            if "tool_result" in kinds[kinds.count("tool_result") :]:
                raise Invalid("tool_result blocks must come first in their message.")
            for block in message["content"]:
                wanted = {"image": "image/", "document": "application/pdf"}.get(block["type"])
                if wanted and not block["source"]["media_type"].startswith(wanted):
                    raise Invalid(f"A {block['type']} block cannot have that media_type.")

    def signature(self, body, earlier, thought):
        return sign(self.bound_to(body), earlier, thought)

    def check(self, body):
        if self.is_forced(body):
            raise Invalid("This model does not support forced tool use.")
        if '"strict"' in json.dumps(self.bound_to(body)):
            raise Invalid("tools.0.strict: Extra inputs are not permitted")
        messages = body["messages"]
        if messages[0]["role"] != "user" or messages[-1]["role"] != "user":
            raise Invalid("A conversation must start and end with a user message.")
        self.check_blocks(messages)
        for index, message in enumerate(messages):
            if not message["content"]:
                raise Invalid(f"messages.{index}: all messages must have non-empty content")
            blocks = message["content"] if message["role"] == "assistant" else ()
            for thought, signature in filter(None, map(self.thinking, blocks)):
                if signature != self.signature(body, messages[:index], thought):
                    raise Invalid(
                        f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )

    def reply(self, body, text, call, id):
        signature = self.signature(body, body["messages"], self.thought)
        blocks = [{"type": "thinking", "thinking": self.thought, "signature": signature}]
        blocks += [{"type": "text", "text": text}] if text else []
        blocks += (
            [{"type": "tool_use", "id": id, "name": call[0], "input": call[1]}] if call else []
        )
        return {
            "id": f"msg_{id}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": blocks,
            "stop_reason": "tool_use" if call else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 10},
        }

    def results(self, body):
        blocks = [block for message in body["messages"] for block in message["content"]]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]


class Bedrock(Anthropic):
    """The same models, through Converse."""

    model, path = "bedrock/global.anthropic.claude-sonnet-5-5", "/converse"

    @property
    def route(self):
        # With all of these given, the AWS SDK looks for no credentials of its own.
        options = {
            "aws_access_key_id": "AKIASTANDIN000000000",
            "aws_secret_access_key": KEY,
            "aws_region_name": "eu-west-1",
        }
        return {"model": self.model, "api_base": self.url, "options": options}

    def bound_to(self, body):
        return body.get("system"), body.get("toolConfig", {}).get("tools")

    def check_blocks(self, messages):
        if any(a["role"] == b["role"] for a, b in itertools.pairwise(messages)):
            raise Invalid("A conversation must alternate between user and assistant roles.")
        names = [b["document"]["name"] for m in messages for b in m["content"] if "document" in b]
        if len(set(names)) < len(names):
            raise Invalid("Messages can't contain duplicate document names.")
        if not all(re.fullmatch(r"[\w ()\[\]-]{1,200}", name) for name in names):
            raise Invalid("The document file name has a character that is not allowed.")
        for message in messages:
            kinds = {kind for block in message["content"] for kind in block}
            if "document" in kinds and "text" not in kinds:
                raise Invalid("A text block must be included when using documents.")

    def thinking(self, block):
        reasoning = block.get("reasoningContent", {}).get("reasoningText")
        return reasoning and (reasoning["text"], reasoning["signature"])

    def is_forced(self, body):
        return body.get("toolConfig", {}).get("toolChoice", {}).keys() & {"any", "tool"}

    def reply(self, body, text, call, id):
        signature = self.signature(body, body["messages"], self.thought)
        reasoning = {"reasoningText": {"text": self.thought, "signature": signature}}
        blocks = [{"reasoningContent": reasoning}] + ([{"text": text}] if text else [])
        blocks += (
            [{"toolUse": {"toolUseId": id, "name": call[0], "input": call[1]}}] if call else []
        )
        return {
            "output": {"message": {"role": "assistant", "content": blocks}},
            "stopReason": "tool_use" if call else "end_turn",
            "usage": {"inputTokens": 10, "outputTokens": 10, "totalTokens": 20},
            "metrics": {"latencyMs": 1},
        }

    def results(self, body):
        blocks = [block for message in body["messages"] for block in message["content"]]
        return [b["toolResult"]["content"][0]["text"] for b in blocks if "toolResult" in b]


class Gemini(Provider):
    """Each function call of the turn must come back with its thought signature."""

    model, base, path = "gemini/gemini-3.8-flash", "/v1beta", ":generateContent"

    def _parts(self, body, *spellings):
        parts = [part for content in body["contents"] for part in content["parts"]]
        return [(part, part[key]) for part in parts for key in spellings if key in part]

    def check(self, body):
        for tool in body.get("tools", ()):
            if not all(re.match("[A-Za-z_]", f["name"]) for f in tool["function_declarations"]):
                raise Invalid("Invalid function name. Must start with a letter or an underscore.")
        calls = self._parts(body, "functionCall", "function_call")
        returned = [(part.get("thoughtSignature"), call["args"]) for part, call in calls]
        self._expect(returned, "Function call is missing a thought_signature.")
        for content in body["contents"]:
            answers = [
                p.keys() & {"functionResponse", "function_response"} for p in content["parts"]
            ]
            if any(answers) and not all(answers):
                raise Invalid("Requests ending with a model turn are not supported.")
        if len(self.results(body)) != len(calls):
            raise Invalid("The number of function responses must equal that of function calls.")

    def reply(self, body, text, call, id):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
        part["thoughtSignature"] = sign(self.thought, id)
        if call:
            self._issued.append((part["thoughtSignature"], call[1]))
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": 10,
                "candidatesTokenCount": 10,
                "totalTokenCount": 20,
            },
        }

    def results(self, body):
        responses = self._parts(body, "functionResponse", "function_response")
        return [json.dumps(response["response"]) for _, response in responses]


class Ollama(Provider):
    """It signs nothing and has no `tool_choice`. Its guide sends `thinking` back with a call."""

    model, path = "ollama_chat/qwen3", "/api/chat"

    async def __aenter__(self):
        await super().__aenter__()
        # Where litellm has no `api_base` at hand, it would turn to Ollama's usual port.
        os.environ["OLLAMA_API_BASE"] = self.url
        return self

    async def __aexit__(self, *_):
        del os.environ["OLLAMA_API_BASE"]
        await super().__aexit__()

    def check(self, body):
        returned = [
            (message.get("thinking"), call["function"]["arguments"])
            for message in body["messages"]
            for call in message.get("tool_calls") or ()
        ]
        self._expect(returned, "A call must come back with its thinking, and an object.")

    def reply(self, body, text, call, id):
        message = {"role": "assistant", "content": text, "thinking": self.thought}
        if call:
            message["tool_calls"] = [{"function": {"name": call[0], "arguments": call[1]}}]
            self._issued.append((self.thought, call[1]))
        counts = {"prompt_eval_count": 10, "eval_count": 10}
        return {
            "model": body["model"],
            "message": message,
            "done": True,
            "done_reason": "stop",
        } | counts

    def results(self, body):
        return [message["content"] for message in body["messages"] if message["role"] == "tool"]


class Responses(Provider):
    """OpenAI's: a reasoning item must come back whole, directly before its call."""

    model, base, path = "openai/responses/gpt-6-luna", "/v1", "/v1/responses"

    def check(self, body):
        if any(tool.get("strict") is not False for tool in body.get("tools", ())):
            raise Invalid("Without strict: false, optional arguments would become required.")
        returned = [
            (before.get("id"), before.get("encrypted_content"), item["call_id"], item["arguments"])
            for before, item in itertools.pairwise(body["input"])
            if item.get("type") == "function_call"
        ]
        self._expect(returned, "A function_call was provided without its required reasoning item.")
        if len(self.results(body)) != len(returned):
            raise Invalid("No tool output found for function call.")

    def reply(self, body, text, call, id):
        sealed = sign(self.thought, id)
        summary = [{"type": "summary_text", "text": self.thought}]
        reasoning = {"type": "reasoning", "id": f"rs_{id}", "summary": summary}
        if call:
            arguments = json.dumps(call[1], separators=(",", ":"))
            item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": call[0]}
            item["arguments"] = arguments
            self._issued.append((reasoning["id"], sealed, id, arguments))
        else:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
        return {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": body["model"],
            "output": [reasoning | {"encrypted_content": sealed}, item | {"status": "completed"}],
            "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20},
        }

    def results(self, body):
        outputs = [item for item in body["input"] if item.get("type") == "function_call_output"]
        return [json.dumps(item["output"]) for item in outputs]


class Gateway(Provider):
    """Gemini behind OpenAI's chat format, with the signature on the call."""

    model, base, path = "openai/gemini-3.8-flash", "/v1", "/chat/completions"

    def add_signature(self, message, signature):
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}

    def check(self, body):
        returned = [{"content": None} | m for m in body["messages"] if m.get("tool_calls")]
        self._expect(returned, "Function call is missing a thought_signature.")

    def reply(self, body, text, call, id):
        message = {"role": "assistant", "content": text or None}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1], separators=(",", ":"))}
            message["tool_calls"] = [{"id": id, "type": "function", "function": function}]
            self.add_signature(message, sign(self.thought, id))
            self._issued.append(message)
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
        return {
            "id": id,
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }

    results = Ollama.results


class Azure(Gateway):
    model, base = "azure/our-deployment", ""

    @property
    def route(self):
        return super().route | {"api_version": "2024-10-21"}


class OpenRouter(Gateway):
    """The same, with the signature on the message."""

    model = "openrouter/google/gemini-3.8-flash"

    def add_signature(self, message, signature):
        message["reasoning"] = self.thought
        message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": signature}]
