"""As much of a browser as a sign-in needs."""

import re
from dataclasses import dataclass

import aiohttp
from yarl import URL


@dataclass
class Page:
    status: int
    text: str
    headers: dict

    @property
    def code(self):
        found = re.search(r'id="code">([^<]+)<', self.text)
        return found and found[1]


class Browser:
    """One person's, with its cookie. It follows no redirect by itself."""

    def __init__(self):
        self._cookies = {}

    async def open(self, url, at=None, method="GET", **form):
        """With `at`, a replica's address, the path of `url` goes there."""
        url = URL(at.rstrip("/") + URL(url, encoded=True).raw_path_qs if at else url, encoded=True)
        assert url.host in ("127.0.0.1", "localhost"), f"Give `at` for {url}"
        async with (
            aiohttp.ClientSession(cookies=self._cookies if at else None) as http,
            http.request(method, url, data=form or None, allow_redirects=False) as reply,
        ):
            self._cookies |= {name: cookie.value for name, cookie in reply.cookies.items()}
            return Page(reply.status, await reply.text(), reply.headers)

    async def log_in(self, url, user):
        """At the authorization server. Returns the callback's address. No user declines."""
        login = (await self.open(url)).headers["Location"]
        return (await self.open(login, method="POST", user=user or "")).headers["Location"]
