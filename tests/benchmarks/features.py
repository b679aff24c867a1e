"""The built-in tools and long turns, at a usual size and at ten times that, in Slack and in the terminal."""

import json
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.benchmarks import inputs
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, WRITE, Job, Step
from tests.benchmarks.terminal import chat
from tests.benchmarks.testbed import INSTANT, Testbed

_KEY = {"key": "$KEY"}
_POLICY = {
    "rules": [
        {
            "name": "Order value",
            "tool": WRITE,
            "facts": {"quote": {"tool": READ, "arguments": {"key": "key"}}},
            "values": {"worth": "100 * quote.last"},
            "require": {"worth": {"maximum": 1_000_000}},
            "then": "allow",
        }
    ]
}


class _Case(NamedTuple):
    # With a place for the size.
    name: str
    usual: int
    # Takes the size, and gives the job.
    job: Callable[[int], Job]


def _job(*steps, **more):
    return Job(words=1, steps=steps, notices=True, **more)


def _on_table(*steps, written=inputs.as_csv):
    """A server answers with a table, which the model gets described, and then hands to other tools."""
    return lambda rows: _job(
        Step(f"{READ}-0", _KEY, f"{rows} rows"), *steps, result=written(inputs.fills(rows))
    )


_CHART = {"kind": "line", "title": "価格", "ids": ["$ID"], "x": "time", "y": ["price"]}
_TOTAL = "print('total', sum(row['amount'] for row in rows('$ID')))"
_TABLES = (
    _Case("a CSV result of {:,} rows, described", 5_000, _on_table()),
    _Case("a JSON result of {:,} rows, described", 5_000, _on_table(written=inputs.as_json)),
    _Case("{:,} rows, summed", 5_000, _on_table(Step("run_code", {"code": _TOTAL}, "total"))),
    _Case("{:,} rows, charted", 5_000, _on_table(Step("draw_chart", _CHART, "is attached"))),
    _Case(
        "{:,} rows, as .csv", 5_000, _on_table(Step("attach_file", {"name": "a.csv", "id": "$ID"}, "rows"))
    ),
    _Case(
        "{:,} rows, as .xlsx", 5_000, _on_table(Step("attach_file", {"name": "a.xlsx", "id": "$ID"}, "rows"))
    ),
)


def _call_all(count):
    code = f"print('got', len(call_all([('{READ}-0', {{'key': f'$KEY.{{n}}'}}) for n in range({count})])))"
    return _job(Step("run_code", {"code": code}, f"got {count}"), result=inputs.as_json(inputs.fills(3)))


def _skill(lines):
    return _job(
        Step("load_skill", {"name": "terms"}, "count.py"),
        Step("load_skill", {"name": "terms", "file": f"{lines}.md"}, inputs.SIGN),
        Step("load_skill", {"name": "terms", "file": "count.py", "run": [str(lines)]}, f"counted {lines}"),
    )


def _notes(count):
    texts = inputs.sentences(count)
    return _job(*(Step("remember", {"text": text}, "Saved") for text in texts), said=" ".join(texts))


def _order(records):
    quote = json.dumps({"last": 2841.5, "trades": inputs.fills(records)})
    return _job(Step(f"{WRITE}-0", _KEY, "2841.5"), result=quote)


_TOOLS = (
    _Case("{:,} notes, saved", 1, _notes),
    _Case("a skill, its file of {:,} lines and its script", 2_000, _skill),
    _Case("an order whose rule reads a fact of {:,} records", 100, _order),
    _Case("call_all with {:,} calls", 100, _call_all),
)


def _investigation(count):
    page = " ".join([inputs.SIGN, *inputs.sentences(320)])
    return _job(*[Step(f"{READ}-0", _KEY, inputs.SIGN)] * count, result=page)


def tables(setup):
    """A server's table of 5,000 rows and of 50,000: described, summed, charted and attached."""
    return _compared(setup, _TABLES)


def tools(setup):
    """Notes, a skill, a rule's fact and `call_all`."""
    with TemporaryDirectory() as folder:
        (skill := Path(folder, "terms")).mkdir()
        (skill / "SKILL.md").write_text("---\nname: terms\ndescription: Our terms.\n---\nRun count.py.")
        (skill / "count.py").write_text("import sys\nprint('counted', len([*range(int(sys.argv[1]))]))")
        for lines in 200, 2_000, 20_000:
            (skill / f"{lines}.md").write_text("\n".join([inputs.SIGN, *inputs.sentences(lines)]))
        yield from _compared(setup, _TOOLS, SKILLS=folder, POLICY=json.dumps(_POLICY))


def rounds(setup):
    """Turns of 20 and 200 rounds that each bring 20,000 characters into a window of 128,000 tokens."""
    case = _Case("{:,} rounds, with their summaries", 20, _investigation)
    return _compared(setup, [case], LLM_CONTEXT_TOKENS=128_000, LLM_MAX_ROUNDS=201)


def _compared(setup, cases, **variables):
    for interface, opened in ("Slack", _slack), ("terminal", _terminal):
        with Testbed(setup, INSTANT, **variables) as testbed, opened(testbed) as seconds:
            for name, usual, job in cases:
                size = setup.size(usual, max(1, usual // 10))
                # The first loads the libraries that it needs.
                _, small, large = (1000 * seconds(job(each)) for each in (size, size, 10 * size))
                yield Figure(f"{interface}: {name.format(10 * size)}", large, "ms", small, times=10)


@contextmanager
def _slack(testbed):
    testbed.warm_up()
    yield lambda job: testbed.turn(job).last_word


@contextmanager
def _terminal(testbed):
    with chat(testbed) as ask:
        yield lambda job: ask(job)[1]


def reading(setup):
    """Reading a channel and a linked thread, of 50 messages and of 500; and a post in another channel."""
    with Testbed(setup, INSTANT) as testbed:
        slack, times = testbed.slack, {"a channel": [], "a linked thread": []}
        testbed.warm_up()
        people = [slack.add_user(f"writer{n}") for n in range(20)]
        for count in setup.size((50, 50, 500), (5, 5, 50)):
            channel = slack.add_channel(f"talk{len(slack.workspace.channels)}")
            thread = slack.post(inputs.SIGN, channel=channel, silent=True)
            for n, text in enumerate(inputs.sentences(count - 1)):
                slack.post(text, people[n % 20], channel, silent=True)
                thread.reply(text, people[n % 20], silent=True)
            link = f"https://example.slack.com/archives/{channel.id}/p{thread.ts.replace('.', '')}"
            steps = (
                Step("read_slack_channel", {"since": "2020-01-01", "channel": channel.id}, inputs.SIGN),
                Step("read_slack_link", {"url": link}, inputs.SIGN),
            )
            for found, step in zip(times.values(), steps, strict=True):
                found.append(1000 * testbed.turn(_job(step)).last_word)
        for name, (_, small, large) in times.items():
            yield Figure(f"{name} of {count} messages", large, "ms", small, times=10)
        small, large = (_post(testbed, channel, " ".join(inputs.sentences(n))) for n in (5, 50))
        yield Figure("from Approve until a post of 50 sentences shows", large, "ms", small, times=10)


def _post(testbed, channel, text):
    testbed.ask(job := _job(Step("post_to_slack", {"text": text, "channel": channel.id}, "posting")))
    card, there = job.thread.wait_for_card(), testbed.slack.conversation(channel)
    time.sleep(0.3)
    clicked_at = time.time()
    card.click("Approve")
    post = there.wait_for_message()
    testbed.wait([job])
    testbed.check([job])
    return 1000 * (post.created_at - clicked_at)
