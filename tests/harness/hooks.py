"""Senders of webhooks, each signing as its own documentation says."""

import base64
import hmac
import json
import time
from io import BytesIO

import aiohttp

SECRET = "hook-secret-0123456789"
WHSEC = "whsec_" + base64.b64encode(b"twenty-five bytes of key!").decode()


def bearer(raw):
    return {"Authorization": f"Bearer {SECRET}"}


def github(raw, secret=SECRET):
    return {"X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), raw, 'sha256').hex()}"}


def pagerduty(raw, secrets=("an older secret", SECRET)):
    signatures = (f"v1={hmac.digest(each.encode(), raw, 'sha256').hex()}" for each in secrets)
    return {"X-PagerDuty-Signature": ", ".join(signatures)}


def standard(raw, id="msg_1", age=0):
    at, key = int(time.time() - age), base64.b64decode(WHSEC.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{id}.{at}.".encode() + raw, "sha256")).decode()
    signatures = f"v1a,AAAA v1,AAAA v1,{signature}"
    return {"webhook-id": id, "webhook-timestamp": str(at), "webhook-signature": signatures}


class Sender:
    def __init__(self, replica, name, sign=bearer):
        self.url, self.sign = f"{replica.url}/hooks/{name}", sign

    async def send(self, body, status=202, headers=None, **signing):
        """Returns the answer's JSON, once it has checked the status."""
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = self.sign(raw, **signing) | (headers or {})
        data = aiohttp.BytesIOPayload(BytesIO(raw))
        async with aiohttp.request("POST", self.url, data=data, headers=headers) as response:
            assert response.status == status, await response.text()
            return json.loads(await response.text() or "null")


async def thread_of(chat, answer):
    """The run that a 202 names, as this person sees it."""

    def card():
        return next((card for card in chat._run_cards() if answer["run_id"] in card.words), None)

    return chat._thread(await chat.until(card))
