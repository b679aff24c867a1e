"""How soon triggers fire, and what they cost an event that fires none of them."""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from statistics import median

from collmbo_bot.core.turns import Request
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.features.triggers import TriggersFeature
from collmbo_bot.features.triggers.slack import SlackEvents
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import AppPost, Trigger
from collmbo_bot.store.schema import open_database
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, Job, Step
from tests.benchmarks.testbed import INSTANT, Testbed
from tests.benchmarks.turns import CHAT
from tests.harness.starting import mcp_config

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


def firing(setup):
    """From an app's post, a reaction and a feed's event, to the run's answer. That is shown only once it is whole."""
    with Testbed(setup) as testbed:
        slack, url = testbed.slack, testbed.env.pop("MCP_SERVER_URL")
        testbed.env["MCP_CONFIG"] = mcp_config({"orders": {"url": url, "events": f"{url}/events"}})
        testbed.warm_up()
        slack.post("A test alert.", app="Alerts")

        def by_post(job):
            job.thread = slack.post(job.text, app="Alerts")
            job.asked_at = job.thread.root.created_at

        def by_reaction(job):
            job.thread, job.asked_at = slack.post(job.text, silent=True), time.time()
            job.thread.root.react("ticket", slack.user)

        def by_event(job):
            slack.wait_for(lambda: testbed.servers.emit, every=0.01)
            job.position = len(slack.channel.threads[None])
            job.thread, job.asked_at = slack.conversation(), time.time()
            testbed.servers.emit(job.text)

        for name, source, fire in (
            ("an app's post", {"app": "Alerts"}, by_post),
            ("a reaction", {"emoji": "ticket"}, by_reaction),
            ("a feed's event", {"feed": "orders"}, by_event),
        ):
            _set(testbed, Job(), task="Look into it.", **source)
            jobs = [Job(notices=True) for _ in range(setup.size(5, 1))]
            for job in jobs:
                testbed.jobs[job.id] = job
                fire(job)
                testbed.wait([job])
            testbed.check(jobs)
            yield Figure(f"the answer after {name}", median(job.last_word for job in jobs), "s", CHAT)


def watches(setup):
    """One poll each of 100 watches that are all due, and of 1,000, on a server that takes 0.1 s."""
    with Testbed(setup, replace(INSTANT, call=0.1)) as testbed:
        testbed.warm_up()
        polled = Job(result='{"price": 61000}')
        arguments = {"tool": f"{READ}-0", "arguments": {"key": "$KEY"}, "test": "result['price'] < 60000"}
        polled = _set(testbed, polled, task="Tell me.", seconds=3600, **arguments)
        testbed.slack.wait_for(lambda: len(polled.received) == 2)
        with closing(open_database(testbed.database_url)) as database:
            store = Triggers(database, "slack")
            (watch,) = store.waiting_for("watch")
            for count in setup.size((100, 1000), (20,)):
                polled.received.clear()
                began, cpu = time.monotonic(), testbed.cpu
                for n in range(count):
                    store.add(replace(watch, id=f"{count}-{n}"), most=10_000)
                while len(polled.received) < count:
                    if time.monotonic() - max(began, polled.received_at) > setup.patience:
                        testbed.fail(f"only {len(polled.received)} of {count} watches were polled")
                    time.sleep(0.1)
                yield Figure(f"{count:,} watches, polls a second", count / (polled.received_at - began), "/s")
                yield Figure(f"{count:,} watches, CPU a poll", 1000 * (testbed.cpu - cpu) / count, "ms")


def _set(testbed, job, **arguments):
    """Have the job set a trigger up, and return it."""
    job.words, job.notices, job.steps = 1, True, (Step("create_trigger", arguments, "is set"),)
    testbed.ask(job)
    job.thread.wait_for_card().click("Approve")
    testbed.wait([job])
    testbed.check([job])
    return job
