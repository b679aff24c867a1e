import time
from types import SimpleNamespace

import pytest

from collmbo_bot.app import SlackApp
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.turns import Call, Person, Request, TurnContext
from collmbo_bot.features.schedules import SchedulesFeature
from collmbo_bot.settings import parse_settings


@pytest.mark.parametrize(
    ("environment", "person", "cause"),
    [
        ({"ECS_AGENT_URI": "http://127.0.0.1:1"}, Person("U1", "one"), "Set DATABASE_URL to PostgreSQL"),
        ({}, None, "Only a person"),
    ],
)
def test_a_schedule_that_would_be_lost_or_ownerless_is_refused_before_any_card(
    tmp_path, environment, person, cause
):
    with SlackApp(parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db"} | environment)) as app:
        app.slack = SimpleNamespace(
            mentions=None, surface=SimpleNamespace(name="slack", private_channel=None)
        )
        tools = app.feature(SchedulesFeature).tools()
        tool = next(each.tool for each in tools if each.tool.name == "create_schedule")
        call = Call("c", tool.server, tool.name, {"task": "Look.", "in_minutes": 5}, at=time.time())
        context, gate = (
            CallContext(call, tool, Request("k", "c", "C1", None, 0), TurnContext([], person), ()),
            app.gate,
        )
        with app.database.read() as transaction:
            assert cause in gate.judge(transaction, context).verdict.reason
