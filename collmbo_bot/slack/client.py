"""Slack's Web API over kept connections. One client serves every thread."""

import json as jsonlib
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import proxy_bypass

import urllib3
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ProxyError

from collmbo_bot.network import is_untrusted_certificate
from collmbo_bot.slack.outbound.quotas import Quotas

CONNECTIONS = 64
ATTEMPTS = 4
LONGEST_WAIT = 60.0

# Calls that do no harm when they are made twice, by the ends of their names.
_READS = (".info", ".list", ".history", ".replies", ".members", ".conversations", ".test", ".getPermalink")
_HARMLESS = (*_READS, "apps.connections.open", "conversations.open")
# Slack says of these that part of the work may have been done.
_BREAKDOWNS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackUnavailable(SlackClientError):
    """Slack gave no verdict on a call, unlike with SlackApiError, which means that nothing was done."""

    def __init__(self, cause: str, *, maybe_done: bool) -> None:
        super().__init__(f"Slack did not answer: {cause}")
        self.maybe_done = maybe_done


class SlackClient(WebClient):
    def __init__(self, token: str, base_url: str = WebClient.BASE_URL, *, backoff: float = 0.2) -> None:
        super().__init__(token=token, base_url=base_url)
        self.quotas = Quotas()
        self._backoff = backoff
        self.pool = _pool(None if proxy_bypass(urlsplit(base_url).netloc) else self.proxy, self.timeout)

    @cached_property
    def bot_user(self) -> str:
        """The id of the bot's own user."""
        return str(self.auth_test()["user_id"])

    def api_call(self, api_method: str, **request: Any) -> SlackResponse:
        if any(map(request.get, ("files", "auth", "headers"))):
            raise NotImplementedError(f"{api_method}: only plain form and JSON calls are supported")
        json = request.get("json")
        arguments = {**(request.get("params") or {}), **(request.get("data") or {}), **(json or {})}
        return self.call(api_method, arguments, ATTEMPTS, LONGEST_WAIT, as_json=json is not None)

    def call(
        self, method: str, arguments: Mapping[str, Any], attempts: int, patience: float, *, as_json: bool
    ) -> SlackResponse:
        """Tries again wherever that cannot make something happen twice. `patience` is the longest wait for quota."""
        attempt = 0
        while True:
            attempt += 1
            if (pause := self.quotas.paused_for(method, arguments.get("channel") or "")) > patience:
                raise SlackUnavailable(f"{method} is rate limited for {pause:.0f} s", maybe_done=False)
            if pause:
                time.sleep(pause)
            try:
                return self.call_once(method, arguments, as_json=as_json)
            except SlackApiError as error:
                if attempt == attempts or error.response["error"] != "ratelimited":
                    raise
            except SlackUnavailable as error:
                if attempt == attempts or (error.maybe_done and not method.endswith(_HARMLESS)):
                    raise
                time.sleep(self._backoff * (attempt - 1) ** 2)

    def call_once(self, method: str, arguments: Mapping[str, Any], *, as_json: bool = True) -> SlackResponse:
        """One request and no waiting, for a caller that minds the quotas and retries by itself."""
        given = {name: value for name, value in arguments.items() if value is not None}
        headers = self.headers | {"Authorization": f"Bearer {given.pop('token', self.token)}"}
        if as_json:
            body = jsonlib.dumps(given, ensure_ascii=False)
            headers["Content-Type"] = "application/json;charset=utf-8"
        else:
            body = urlencode({name: int(v) if isinstance(v, bool) else v for name, v in given.items()})
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        url, channel = self.base_url + method, given.get("channel", "")
        self.quotas.spend(method, channel)
        answer = self._post(url, body.encode(errors="replace"), headers)
        verdict = _verdict(answer)
        if verdict.get("error") == "ratelimited":
            asked = answer.headers.get("Retry-After", "")
            seconds = float(asked) if asked.replace(".", "", 1).isdecimal() else 1.0
            self.quotas.pause(method, channel, max(seconds, self._backoff))
        response = SlackResponse(
            client=self,
            http_verb="POST",
            api_url=url,
            # Iterating over a response fetches its next pages with these.
            req_args=dict.fromkeys(("json", "data", "params"))
            | {"headers": headers, "json" if as_json else "params": given},
            data=verdict,
            headers=answer.headers,  # type: ignore[arg-type]
            status_code=answer.status,
        )
        if not verdict["ok"]:
            raise SlackApiError(f"Slack refused {method}.", response)  # type: ignore[no-untyped-call]
        return response

    def upload(self, url: str, content: bytes) -> None:
        """Send a file's bytes to the address that files.getUploadURLExternal gave."""
        status = self._post(url, content, {"Content-Type": "application/octet-stream"}).status
        if status != 200:
            raise SlackUnavailable(f"HTTP {status}", maybe_done=False)

    def close(self) -> None:
        self.pool.clear()

    def _post(self, url: str, body: bytes, headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        try:
            return self.pool.urlopen("POST", url, body=body, headers=headers, redirect=False)
        except HTTPError as error:
            # A refused connection and an unknown host are kinds of ConnectTimeoutError.
            cause = error.original_error if isinstance(error, ProxyError) else error
            if is_untrusted_certificate(error):
                untrusted = "its TLS certificate is not trusted. Check it, or set SSL_CERT_FILE"
                raise SlackUnavailable(untrusted, maybe_done=False) from None
            unsent = isinstance(cause, ConnectTimeoutError)
            raise SlackUnavailable(type(error).__name__, maybe_done=not unsent) from None


def _verdict(answer: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    if answer.status == 429:
        return {"ok": False, "error": "ratelimited"}
    try:
        verdict = answer.json()
    except ValueError:
        verdict = None
    if answer.status >= 500 or not isinstance(verdict, dict) or "ok" not in verdict:
        raise SlackUnavailable(f"HTTP {answer.status}", maybe_done=True)
    if verdict.get("error") in _BREAKDOWNS:
        raise SlackUnavailable(verdict["error"], maybe_done=True)
    return verdict | {"error": "ratelimited"} if verdict.get("error") == "rate_limited" else verdict


def _pool(proxy: str | None, timeout: float) -> urllib3.PoolManager:
    options: dict[str, Any] = {
        "maxsize": CONNECTIONS,
        "retries": False,
        "timeout": urllib3.Timeout(connect=5, read=timeout),
    }
    if not proxy:
        return urllib3.PoolManager(**options)
    url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    credentials = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
    return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=credentials, **options)
