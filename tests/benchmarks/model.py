"""A stand-in for OpenAI's API that plays each job, and answers only if the right results came back."""

import asyncio
import json
import re
import time

from aiohttp import web

from tests.benchmarks.jobs import result_for

_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4.1"}
_USAGE = {"prompt_tokens": 500, "completion_tokens": 100, "total_tokens": 600}


class Model:
    """The tests' FakeModel checks every schema of every request, which would count as the bot's time."""

    def __init__(self, jobs, delays):
        self._jobs, self._delays = jobs, delays

    async def serve(self, http):
        raw = await http.text()
        arrived, body = time.monotonic(), json.loads(raw)
        job = self._jobs[re.findall(r"job([0-9a-f]{10})", raw)[-1]]
        job.requests += 1
        if job.called_at:
            job.gaps.append(arrived - job.called_at)
        job.spec_size = max(job.spec_size, len(json.dumps(body.get("tools", []), separators=(",", ":"))))
        tokens, calls = _step(job, raw, [tool["function"]["name"] for tool in body.get("tools", [])])
        first = arrived + self._delays.first_token
        finish = "tool_calls" if calls else "stop"
        if body.get("stream"):
            deltas = [{"content": token} for token in tokens]
            deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(calls)]
            response = await self._stream(http, first, deltas, finish)
        else:
            await asyncio.sleep(first + (len(tokens or calls) - 1) * self._delays.token - time.monotonic())
            message = {"role": "assistant", "content": "".join(tokens) or None, "tool_calls": calls or None}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            response = web.json_response(
                _HEAD | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}
            )
        job.called_at = time.monotonic() if calls else 0
        return response

    async def _stream(self, http, first, deltas, finish):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        deltas[0]["role"] = "assistant"
        for number, delta in enumerate(deltas):
            await asyncio.sleep(first + number * self._delays.token - time.monotonic())
            await response.write(_event(choices=[{"index": 0, "delta": delta, "finish_reason": None}]))
        end = _event(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
        await response.write(end + _event(choices=[], usage=_USAGE) + b"data: [DONE]\n\n")
        return response


def _step(job, request, offered):
    """The next answer, as tokens and calls. Each call takes the time of one token."""
    if not all(text in request for text in job.context):
        return ["The thread did not reach me."], []
    for round in range(job.rounds):
        if all(result_for(key) in request for key in job.keys(round)):
            continue
        if job.code and job.requests == round + 1:
            return [], [_call(job, key, "run_code", code=_code(job, key, request)) for key in job.keys(round)]
        name = next((name for name in offered if name.startswith(job.tool)), None)
        if name and not job.code and job.requests <= round + 2:
            return [], [_call(job, key, name, key=key) for key in job.keys(round)]
        if "load_tools" in offered and job.requests == 1:
            return [], [_call(job, job.id, "load_tools", names=[job.tool])]
        return ["The tool or its result did not reach me."], []
    return job.tokens, []


def _code(job, key, request):
    """Return the job's code, and a last line that prints the result. The code itself must not hold that."""
    file = re.search(r"file[0-9a-f]{12}", request)
    return f"{job.code.replace('FILE', repr(file and file[0]))}\nprint({result_for(key)[::-1]!r}[::-1])"


def _call(job, label, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{label.replace('.', '_')}_{job.requests}", "type": "function", "function": function}


def _event(**fields):
    return f"data: {json.dumps(_HEAD | {'object': 'chat.completion.chunk'} | fields)}\n\n".encode()
