"""Spares each request LiteLLM's own accounting, a quarter of its CPU, when no callback would read it."""

import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import litellm
from litellm._service_logger import ServiceLogging
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.litellm_core_utils.thread_pool_executor import executor

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.answers import ModelAnswer

_report_timing = ServiceLogging.service_success_hook


class _Unread(Logging):
    """A LiteLLM logging object that records nothing."""

    def pre_call(self, *arguments: Any, **options: Any) -> None:
        """It would write the request out as a curl command."""

    def post_call(self, *arguments: Any, **options: Any) -> None:
        """It would write the response out as JSON."""

    def response_cost_calculator(self, *arguments: Any, **options: Any) -> None:
        """`Route.usage` works out the cost, by the real model's name."""

    def success_handler(self, *arguments: Any, **options: Any) -> None:
        """A stream calls this at its end, whatever is claimed."""

    def stream_end_success_handler(self, *arguments: Any, **options: Any) -> None:
        """And this, which would gather a record of the whole request."""

    def claim_sync_success_log(self) -> bool:
        return False


def has_callbacks() -> bool:
    # LiteLLM adds "cache" by itself, as it loads a provider that has a cache of prompts.
    registered = (*litellm.callbacks, *litellm.success_callback, *litellm.failure_callback)
    return any(each != "cache" for each in registered)


def report_delta(record: Logging, text: str) -> None:
    """Tell the callbacks of one event of a stream that LiteLLM does not read."""
    if record.completion_start_time is None:
        record.update_completion_start_time(_now())
    executor.submit(
        record.success_handler, litellm.ModelResponseStream(choices=[{"delta": {"content": text}}])
    )


@contextmanager
def reporting(record: Logging, answer: Callable[[], ModelAnswer]) -> Iterator[None]:
    """Tell the callbacks how a stream ended that LiteLLM did not read."""
    try:
        yield
        whole = answer()
    except Exception as error:
        record.failure_handler(error, traceback.format_exc())
        raise
    executor.submit(_report_answer, record, whole)


def _report_answer(record: Logging, whole: ModelAnswer) -> None:
    calls = [{"id": each["id"], "function": each["function"]} for each in whole.message["tool_calls"]]
    extras = whole.message["extra_fields"]
    message = {
        "content": whole.message["content"],
        "tool_calls": calls or None,
        "reasoning_content": extras.get("reasoning_content") or extras.get("reasoning"),
    }
    choice = {"message": message, "finish_reason": whole.reason}
    response = litellm.ModelResponse(
        id=whole.id or None, model=record.model, choices=[choice], usage=whole.usage
    )
    if isinstance(dollars := whole.billed["cost"], int | float):
        response.hidden_params["additional_headers"] = {"llm_provider-x-litellm-response-cost": dollars}
    record.success_handler(response)


def _now() -> datetime:
    return datetime.now()  # noqa: DTZ005, TID251 - LiteLLM subtracts it from times that have no zone.


def unrecorded(request: Json) -> Json:
    """What to add to the request's arguments."""
    if has_callbacks():
        return {}
    call_id, stream = str(uuid.uuid4()), request.get("stream", False)
    record = _Unread(request["model"], [], stream, "completion", _now(), call_id, function_id="")
    return {"litellm_logging_obj": record, "litellm_call_id": call_id}


def skip_unread_timings() -> None:
    """LiteLLM would open an event loop for each request, only to report its time to no callback."""
    ServiceLogging.service_success_hook = _report_timing_if_read  # type: ignore[method-assign]


def _report_timing_if_read(*arguments: Any, **options: Any) -> None:
    if litellm.service_callback:
        _report_timing(*arguments, **options)
