import threading
from contextlib import ExitStack

import httpx

from collmbo_bot.llm import connections
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream


def test_a_request_that_is_closed_late_leaves_its_threads_next_one_watched():
    first, second = (RawStream(ProgressTimer(5, threading.Event())) for _ in range(2))
    client = connections._watched(httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200))))
    late = ExitStack()
    late.enter_context(connections.watching(first))

    with client, connections.watching(second):
        late.close()
        response = client.get("http://127.0.0.1/")

    assert (first.response, second.response) == (None, response)
