"""Sends httpx2's requests with aiohttp, which takes a fraction of the CPU that httpx2's own transport does."""

from collections.abc import AsyncIterator
from typing import Any, Self

import aiohttp
import httpx2
import yarl
from aiohttp.connector import Connection

_CHUNK_BYTES = 1 << 16
_LONGEST_HEADER_BYTES = 1 << 16


class AiohttpTransport(httpx2.AsyncBaseTransport):
    """Only carries bytes: redirects, cookies, credentials and decompression stay with httpx2.

    Raises ConnectError only if no byte of the request left. aiohttp never sends a POST twice.
    """

    def __init__(self, keep_alive_seconds: float) -> None:
        self._keep_alive_seconds = keep_alive_seconds

    async def __aenter__(self) -> Self:
        tls = httpx2.create_ssl_context()
        tls.set_alpn_protocols(["http/1.1"])
        self._session = aiohttp.ClientSession(
            # A server that has restarted may have another address.
            connector=_Connector(
                ssl=tls, limit=0, keepalive_timeout=self._keep_alive_seconds, use_dns_cache=False
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=_CHUNK_BYTES,
            max_field_size=_LONGEST_HEADER_BYTES,
        )
        return self

    async def aclose(self) -> None:
        await self._session.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, timeout = request.url, request.extensions["timeout"]
        try:
            response = await self._session.request(
                request.method,
                # Without its user and password, which httpx2 has put in a header, and not quoted again.
                yarl.URL(f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}", encoded=True),
                headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                data=await request.aread() or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=timeout["connect"], sock_read=timeout["read"]),
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise httpx2.ConnectError(type(error).__name__) from error
        except Exception as error:
            raise httpx2.TransportError(type(error).__name__) from error
        return httpx2.Response(response.status, headers=response.raw_headers, stream=_AiohttpBody(response))


class _Connector(aiohttp.TCPConnector):
    async def _get(self, *arguments: Any, **options: Any) -> Connection | None:
        """Return an idle connection on which the server has sent nothing since its last reply.

        aiohttp would take a stray response for the next request's, and a 404 would have an order sent again.
        """
        while connection := await super()._get(*arguments, **options):
            if connection.protocol is not None and not connection.protocol.should_close:
                break
            connection.close()
        return connection


class _AiohttpBody(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        try:
            while chunk := await content.read(_CHUNK_BYTES):
                yield chunk
        except Exception as error:
            # aiohttp reports a break ahead of what arrived before it, which may be the result of an order.
            yield content._read_nowait(-1)
            raise httpx2.ReadError(type(error).__name__) from error

    async def aclose(self) -> None:
        self._response.release()
