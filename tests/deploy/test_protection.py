import asyncio
import queue
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiohttp import web

from collmbo_bot import ecs
from collmbo_bot.ecs import TaskProtection
from collmbo_bot.settings import parse_settings
from tests.fakes.serving import Served

ON = {"ProtectionEnabled": True, "ExpiresInMinutes": 5}
OFF = {"ProtectionEnabled": False}


class Agent:
    """The ECS agent's scale-in protection endpoint."""

    def __init__(self):
        self.requests = queue.Queue()
        self.refusal = None
        self.awake = asyncio.Event()
        self.awake.set()
        app = web.Application()
        app.router.add_put("/api/task-1/task-protection/v1/state", self._put)
        self.served = Served(app)

    async def _put(self, request):
        state = await request.json()
        self.requests.put(state)
        await self.awake.wait()
        return web.Response(text=self.refusal) if self.refusal else web.json_response({"protection": state})

    def next(self):
        return self.requests.get(timeout=10)

    def protection(self, after_seconds=0.02, **timing):
        settings = parse_settings({"ECS_AGENT_URI": f"{self.served.url}/api/task-1"})
        return closing(TaskProtection(settings, after_seconds, **timing))


@pytest.fixture
def agent():
    agent = Agent()
    yield agent
    agent.served.close()


def test_a_quick_write_asks_nothing_of_ecs(agent, monkeypatch):
    looks = queue.Queue()
    monkeypatch.setattr(ecs, "time", SimpleNamespace(monotonic=lambda: looks.put(None) or 0))
    with agent.protection() as protection, protection.during_write():
        # Time stands still, while the watcher looks at the write twice.
        for _ in range(looks.qsize() + 2):
            looks.get(timeout=10)

    assert agent.requests.empty()


def test_protection_is_renewed_until_the_last_long_write_ends(agent):
    with agent.protection(renew_seconds=0.02) as protection:
        with protection.during_write():
            with protection.during_write():
                assert agent.next() == ON
            assert [agent.next() for _ in range(3)] == [ON] * 3

        assert all(state == ON for state in iter(agent.next, OFF))


def test_a_write_that_fails_releases_the_task(agent):
    with agent.protection() as protection:
        with pytest.raises(queue.Empty), protection.during_write():  # noqa: PT012
            assert agent.next() == ON
            agent.requests.get_nowait()

        assert agent.next() == OFF


def test_a_write_does_not_wait_for_an_agent_that_hangs(agent, caplog):
    agent.awake.clear()
    with agent.protection() as protection:
        with protection.during_write():
            assert agent.next() == ON
        agent.served.loop.call_soon_threadsafe(agent.awake.set)

    assert agent.next() == OFF
    assert "did not change" not in caplog.text


@pytest.mark.parametrize(
    "refusal",
    ['{"failure": {"Reason": "TASK_NOT_VALID"}}', '{"error": {"Code": "AccessDeniedException"}}', "<html>"],
)
def test_a_refusal_is_logged_and_tried_again(agent, caplog, refusal):
    agent.refusal = refusal
    with agent.protection(renew_seconds=0.02) as protection, protection.during_write():
        assert [agent.next(), agent.next()] == [ON, ON]

    assert "ecs:UpdateTaskProtection" in caplog.text


def test_off_ecs_nothing_is_started():
    with closing(TaskProtection(parse_settings({}))) as protection, protection.during_write():
        assert "ecs" not in [thread.name for thread in threading.enumerate()]
