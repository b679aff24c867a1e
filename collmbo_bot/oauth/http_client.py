"""Requests to addresses that a server has named, which must not lead into the operator's own network."""

import ipaddress
import socket
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.metadata import version
from urllib.request import getproxies, proxy_bypass

import httpx2

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.network import is_untrusted_certificate

# For each step of a request, and for reading its body.
WAIT_SECONDS = 10.0
LARGEST_BODY = 1_000_000

IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def look_up(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class OAuthHttpClient:
    """Sends a sign-in's requests, each only to an address that has been checked."""

    def __init__(
        self,
        resolve: Callable[[str], Sequence[str]] = look_up,
        transport: httpx2.BaseTransport | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        # Tokens are timed from the moment of their answer.
        self.clock = clock
        self._resolve, self._transport = resolve, transport

    def is_public(self, url: str) -> bool:
        """In doubt it is, which is the stricter case."""
        addresses = self._addresses(httpx2.URL(url))
        return not addresses or any(map(_is_global, addresses))

    def send(self, request: httpx2.Request, *, public: bool) -> httpx2.Response:
        """`public`: the server that named this address is. No redirect is followed, and no cookie is kept."""
        url = request.url
        addresses = self._addresses(url)
        if any(address.is_link_local or (public and not _is_global(address)) for address in addresses):
            raise SignInError(
                phrase(
                    "The sign-in leads to {host}, a private address, and was stopped. Tell an admin.",
                    host=url.host,
                )
            )
        if url.scheme != "https" and (public or any(map(_is_global, addresses))):
            raise SignInError(
                phrase(
                    "The sign-in leads to {host} without HTTPS, and was stopped. Tell an admin.",
                    host=url.host,
                )
            )
        if url.scheme in getproxies() and not proxy_bypass(url.host) and not self._transport:
            return self._first_answer(url.host, [request])
        # To the very addresses that were checked: a second look-up might give others.
        pinned = [
            httpx2.Request(
                request.method,
                url.copy_with(host=str(address)),
                headers=request.headers,
                content=request.read(),
                extensions={"sni_hostname": url.raw_host.decode()},
            )
            for address in addresses
        ]
        return self._first_answer(url.host, pinned)

    def probe(self, url: str, headers: dict[str, str]) -> httpx2.Response:
        """How the MCP server itself, at the address that the operator gave, greets these headers."""
        message = {"jsonrpc": "2.0", "id": 0, "method": "tools/list"}
        request = httpx2.Request("POST", url, json=message, headers=headers)
        request.headers["accept"] = "application/json, text/event-stream"
        return self._first_answer(request.url.host, [request], body=False)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> httpx2.Client:
        # Connections are pooled by address, and one address may serve several names.
        limits = httpx2.Limits(max_keepalive_connections=0)
        return httpx2.Client(timeout=WAIT_SECONDS, limits=limits, transport=self._transport)

    def _first_answer(
        self, host: str, requests: Sequence[httpx2.Request], *, body: bool = True
    ) -> httpx2.Response:
        for request in requests[:4]:
            # Firewalls refuse a request without one.
            request.headers.setdefault("user-agent", f"Collmbo/{version('collmbo')}")
            try:
                response = self._client.send(request, stream=True)
                try:
                    content = _body(host, response) if body else b""
                finally:
                    response.close()
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if is_untrusted_certificate(error):
                    raise SignInError(
                        phrase(
                            "The TLS certificate of {host} is not trusted. An admin can set SSL_CERT_FILE.",
                            host=host,
                        )
                    ) from None
                continue
            except httpx2.HTTPError:
                break
            headers = [pair for pair in response.headers.raw if pair[0].lower() == b"www-authenticate"]
            return httpx2.Response(response.status_code, headers=headers, content=content)
        raise SignInError(phrase("{host} cannot be reached just now. Try again later.", host=host))

    def _addresses(self, url: httpx2.URL) -> list[IpAddress]:
        try:
            return [
                ipaddress.ip_address(found) for found in dict.fromkeys(self._resolve(url.raw_host.decode()))
            ]
        except (OSError, UnicodeError):
            return []


def _body(host: str, response: httpx2.Response) -> bytes:
    content, deadline = bytearray(), time.monotonic() + WAIT_SECONDS
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > LARGEST_BODY or time.monotonic() > deadline:
            raise SignInError(
                phrase(
                    "The answer of {host} is too long or too slow. Try again later, or tell an admin.",
                    host=host,
                )
            )
    return bytes(content)


def _is_global(address: IpAddress) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast
