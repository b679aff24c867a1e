"""What triggers cost an event that fires none of them."""

import tempfile
import time
from contextlib import closing

from collmbo_bot.core.turns import Request
from collmbo_bot.features.standing.posts import PostTarget
from collmbo_bot.features.triggers import TriggersFeature
from collmbo_bot.features.triggers.slack import SlackEvents
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import AppPost, Trigger
from collmbo_bot.store.schema import open_database
from tests.benchmarks.figures import Figure

_PLACE = PostTarget(Request("C1:1", "C1:1", "C1", "U1", 1.0), "D1", "C1")
_EVENTS = 10_000


def triggers(setup):
    """The CPU that the triggers' listener spends on an app's post, in a channel where 1,000 wait for other apps."""
    count, migrations = setup.size(1_000, 50), {TriggersFeature.name: TriggersFeature.migrations()}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_database(f"sqlite:///{folder}/db", migrations)) as database,
    ):
        store = Triggers(database, "slack")
        for n in range(count):
            source = AppPost(channel="C1", channel_name="#alerts", bot=f"B{n}", name="Alerts")
            store.add(Trigger(f"t{n}", f"U{n}", _PLACE, "Look.", "UTC", source), 1)
        # An event that matches nothing needs neither Slack nor the runner.
        listener, body = SlackEvents(None, store, None), {"event": {"channel": "C1", "bot_id": "BOTHER"}}
        began = time.process_time()
        for _ in range(_EVENTS):
            listener.posted(body)
        spent = 1000 * (time.process_time() - began) / _EVENTS
    yield Figure(f"an event beside {count:,} triggers", spent, "ms", most=1)
