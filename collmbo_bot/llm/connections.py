"""The HTTP connections that all requests to models share."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, suppress

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

# LiteLLM speaks to these itself, and takes a client with each call. The OpenAI SDK gets `client_session`.
NATIVE_PROVIDERS = ("anthropic", "gemini", "vertex_ai", "bedrock")
MAX_CONNECTIONS = 1000
# Below the 350 seconds after which an AWS NAT gateway forgets a connection without a word.
IDLE_SECONDS = 240
DRAIN_SECONDS = 0.1

_LAST_EVENT = re.compile(rb'(data: ?\[DONE\]|"message_stop"\s*\})\s*$')


def open_pool() -> httpx.Client:
    limits = httpx.Limits(
        max_connections=MAX_CONNECTIONS, max_keepalive_connections=200, keepalive_expiry=IDLE_SECONDS
    )
    # A hook and not a transport, because a transport of our own would switch off HTTPS_PROXY.
    return httpx.Client(
        limits=limits, verify=get_ssl_configuration(), event_hooks={"response": [_keep_connection]}
    )


def lend_pool(pool: httpx.Client | None) -> None:
    """Have the OpenAI SDK use this pool. The clients that LiteLLM has cached hold the one before."""
    litellm.client_session = pool
    litellm.in_memory_llm_clients_cache.flush_cache()  # type: ignore[no-untyped-call]


def _keep_connection(response: httpx.Response) -> None:
    if isinstance(response.stream, httpx.SyncByteStream):
        response.stream = _Drained(response.stream)


class _Drained(httpx.SyncByteStream):
    """Readers close a stream at its last event, just short of its end, which would drop the connection."""

    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream
        self._chunks = iter(stream)
        self._tail = b""

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self._tail = (self._tail + chunk)[-64:]
            yield chunk
        self._tail = b""

    def close(self) -> None:
        if not _LAST_EVENT.search(self._tail):
            self._stream.close()
            return
        # A gateway that leaves the body open must not hold up the answer.
        drain = threading.Thread(target=self._drain, name="llm-drain", daemon=True)
        drain.start()
        drain.join(DRAIN_SECONDS)

    def _drain(self) -> None:
        with closing(self._stream), suppress(httpx.HTTPError):
            for _ in self._chunks:
                pass
