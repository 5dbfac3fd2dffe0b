"""Keeps OAuth's own requests, whose addresses a server chooses, out of private networks.

The SDK judges an address as it is written. This judges what its name resolves to. A name that
resolves differently a moment later gains nothing: the SDK insists on HTTPS, and no private host has
that name's certificate.
"""

import asyncio
import functools
import ipaddress
import socket
from collections.abc import Callable

import httpx2
from mcp.client.oauth import OAuthError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_tls = functools.cache(httpx2.create_ssl_context)


def guarded_clients(server_url: str, issuer: str | None) -> Callable[[], httpx2.AsyncClient]:
    """The operator wrote these two addresses, so they may be anywhere."""
    written = [httpx2.URL(url) for url in (server_url, issuer) if url]

    async def check(request: httpx2.Request) -> None:
        url = request.url
        if any((url.scheme, url.netloc) == (own.scheme, own.netloc) for own in written):
            return
        private = [address for address in await resolve(url.host) if not address.is_global]
        if not private:
            return
        home = await resolve(written[0].host)
        is_inside = bool(home) and not any(address.is_global for address in home)
        if not is_inside or any(address.is_link_local for address in private):
            raise OAuthError(f"Refusing the private address {url.host}", reason="unsafe_url")

    return lambda: httpx2.AsyncClient(verify=_tls(), event_hooks={"request": [check]})


async def resolve(host: str) -> list[Address]:
    """Nothing for a name that is unknown here, which only a proxy could reach."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    addresses = [ipaddress.ip_address(entry[4][0]) for entry in found]
    return [getattr(address, "ipv4_mapped", None) or address for address in addresses]
