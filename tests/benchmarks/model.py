"""A stand-in for OpenAI's API that plays each job, and answers only if the right results came back."""

import asyncio
import json
import re
import time

from aiohttp import web

from tests.benchmarks.jobs import Job, result_for

_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4.1"}
_USAGE = {"prompt_tokens": 500, "completion_tokens": 100, "total_tokens": 600}


class Model:
    """The tests' FakeModel checks every schema of every request, which would count as the bot's time."""

    def __init__(self, jobs, delays):
        self._jobs, self._delays = jobs, delays

    async def serve(self, http):
        raw = await http.text()
        arrived, body = time.monotonic(), json.loads(raw)
        # `collmbo doctor` asks with no job.
        job = self._jobs[id] if (id := _job_id(body["messages"])) else Job(words=1)
        job.requests += 1
        job.requested_at = job.requested_at or arrived
        if job.called_at:
            job.gaps.append(arrived - job.called_at)
        job.spec_size = max(job.spec_size, len(json.dumps(body.get("tools", []), separators=(",", ":"))))
        offered = [tool["function"]["name"] for tool in body.get("tools", [])]
        tokens, calls = _next_step(job, body["messages"]) if job.steps else _next_round(job, raw, offered)
        if offered == ["track_order"]:
            tokens, calls = _track_order(job, body["messages"][-1])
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


def _job_id(messages):
    """Return the newest that a person wrote. A result may quote older ones."""
    written = (str(each["content"]) for each in reversed(messages) if each["role"] in ("user", "system"))
    return next((found[-1] for text in written if (found := re.findall(r"job([0-9a-f]{10})", text))), None)


def _next_step(job, messages):
    """The next answer of a job that lists its steps, as tokens and calls."""
    last = str(messages[-1]["content"])
    if "replaced by your notes" in last:
        job.summaries += 1
        return ["Nothing so far needs an answer. " * 200], []
    if job.called_at or job.summaries:
        results = [str(each["content"]) for each in messages if each["role"] == "tool"]
        if job.steps[job.steps_done].sign not in results[-1]:
            return _complain(job, f"The wrong result reached me: {results[-1][:1000]}")
        job.steps_done += 1
        job.result_id = (re.findall(r'id "(\w+)"', results[-1]) or [job.result_id])[-1]
    if job.steps_done == len(job.steps):
        return job.tokens, []
    tool, arguments, _ = job.steps[job.steps_done]
    filled = json.dumps(arguments).replace("$KEY", f"{job.id}.{job.steps_done}").replace("$ID", job.result_id)
    return [], [_call(job, job.id, tool, **json.loads(filled))]


def _next_round(job, request, offered):
    """The next answer, as tokens and calls. Each call takes the time of one token."""
    if not all(text in request for text in job.context):
        return _complain(job, "The thread did not reach me.")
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
        return _complain(job, "The tool or its result did not reach me.")
    return job.tokens, []


def _track_order(job, last):
    """Call the tool that `collmbo doctor --live` makes up, and then repeat its result."""
    if last["role"] == "tool":
        return [last["content"]], []
    return [], [_call(job, job.id, "track_order", order=1250)]


def _complain(job, text):
    job.complaint = text
    return [text], []


def _code(job, key, request):
    """Return the job's code, and a last line that prints the result. The code itself must not hold that."""
    file = re.search(r"file[0-9a-f]{12}", request)
    return f"{job.code.replace('FILE', repr(file and file[0]))}\nprint({result_for(key)[::-1]!r}[::-1])"


def _call(job, label, name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{label.replace('.', '_')}_{job.requests}", "type": "function", "function": function}


def _event(**fields):
    return f"data: {json.dumps(_HEAD | {'object': 'chat.completion.chunk'} | fields)}\n\n".encode()
