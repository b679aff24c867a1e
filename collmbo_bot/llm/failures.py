"""What a failed request means: whether to try again, and what to tell the person."""

import re
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum

import httpx
import litellm
from litellm.exceptions import ContentPolicyViolationError, ContextWindowExceededError, Timeout
from litellm.llms.openai.common_utils import OpenAIError

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.network import is_untrusted_certificate


class FailureKind(Enum):
    """Why a request failed. Each value is the notice. None quotes the provider, whose words can hold a key."""

    BUSY = phrase("The model is busy or over its rate limit. Please try again in a minute.")
    DOWN = phrase("The model could not be reached. Please try again in a moment.")
    UNTRUSTED = phrase(
        "The TLS certificate of the model's provider is not trusted. An admin can set SSL_CERT_FILE."
    )
    SILENT = phrase("The model took too long to answer. Please try again.")
    DENIED = phrase(
        "The model's provider did not accept the bot's credentials. An admin needs to check them."
    )
    UNPAID = phrase("The model's account is out of credit or quota. An admin needs to check it.")
    MISSING = phrase(
        "The model's provider doesn't know the configured model. An admin needs to check its name."
    )
    GARBLED = phrase("The model gave no answer. Please ask again.")
    FILTERED = phrase("The model's content filter declined this request.")
    TOO_LONG = phrase("The conversation is too long for the model.")
    REFUSED = phrase("The model could not take this request. The bot's log has the details.")


class MalformedCall(Exception):
    """The provider threw away what the model wrote, such as a call that it could not parse."""


# How often one model is asked.
ATTEMPTS = {FailureKind.BUSY: 3, FailureKind.DOWN: 3, FailureKind.GARBLED: 3, FailureKind.SILENT: 2}

# Providers give these under statuses that mean other things too.
_WORDS = {
    FailureKind.TOO_LONG: (
        "(prompt|input) is too long",
        "maximum context length",
        "exceeds the (maximum number of tokens|context window)",
        "exceed context limit",
        "too many total text bytes",
        # Ollama, llama.cpp, LM Studio and vLLM.
        "(exceeds|longer than|greater than) the (available )?context (length|size)",
        "context size has been exceeded",
        "context length of only",
        ">= n_ctx",
        "longer than the maximum model length",
        "request_too_large",
        "payload size exceeds",
        # OpenAI's 429 for one request that is over a whole minute's tokens. Waiting never helps.
        "Request too large for",
    ),
    FailureKind.BUSY: ("ThrottlingException", "overloaded_error"),
    FailureKind.UNPAID: (
        "insufficient_quota",
        "credit balance is too low",
        "reached your specified",
        "enforced_spend_limit_reached",
        "credits are depleted",
    ),
    FailureKind.DENIED: (
        "API key not valid",
        "API_KEY_INVALID",
        "Unable to locate credentials",
        "security token included",
    ),
    FailureKind.MISSING: ("model identifier is invalid", "with on-demand throughput"),
}
_STATUSES = {
    401: FailureKind.DENIED,
    402: FailureKind.UNPAID,
    403: FailureKind.DENIED,
    404: FailureKind.MISSING,
    408: FailureKind.SILENT,
    409: FailureKind.DOWN,
    413: FailureKind.TOO_LONG,
    424: FailureKind.DOWN,
    429: FailureKind.BUSY,
    529: FailureKind.BUSY,
}


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    # The provider's own words. They may hold secrets.
    detail: str
    retry_after: float | None = None


def provider_error(status: int, body: str, headers: httpx.Headers | None = None) -> Exception:
    """Return the exception that LiteLLM makes of this error of a Chat Completions endpoint."""
    error = OpenAIError(status, body, headers=headers)
    try:
        litellm.exception_type("model", error, "openai")
    except Exception as mapped:
        return mapped
    return error


def diagnose(error: Exception) -> Failure:
    cause = getattr(error, "original_exception", None) or error
    return Failure(_kind(cause), f"{type(cause).__name__}: {cause}", _retry_after(cause))


def _kind(error: Exception) -> FailureKind:
    if is_untrusted_certificate(error):
        return FailureKind.UNTRUSTED
    if isinstance(error, ContextWindowExceededError):
        return FailureKind.TOO_LONG
    if isinstance(error, ContentPolicyViolationError):
        return FailureKind.FILTERED
    if isinstance(error, Timeout | httpx.TimeoutException):
        return FailureKind.SILENT
    if isinstance(error, MalformedCall):
        return FailureKind.GARBLED
    # Of OpenAI's errors, LiteLLM's text has only the message, without the type and the code.
    text = f"{error} {getattr(error, 'body', '')}"
    for kind, words in _WORDS.items():
        if re.search("|".join(words), text, re.IGNORECASE):
            return kind
    status = getattr(error, "status_code", None)
    if isinstance(status, int):
        return _STATUSES.get(status, FailureKind.REFUSED if 400 <= status < 500 else FailureKind.DOWN)
    return FailureKind.DOWN if isinstance(error, OSError | httpx.TransportError) else FailureKind.REFUSED


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    # Google gives the delay in the body.
    in_body = re.search(r'retryDelay\\?": ?\\?"([\d.]+)s', str(error))
    if value := httpx.Headers(headers).get("retry-after") or (in_body and in_body[1]):
        with suppress(ValueError):
            is_seconds = re.fullmatch(r"[\d.]+", value)
            return max(
                0.0,
                float(value) if is_seconds else parsedate_to_datetime(value).timestamp() - SYSTEM_CLOCK.now(),
            )
    return None
