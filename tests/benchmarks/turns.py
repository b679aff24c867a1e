"""What a person waits for, alone and in a crowd."""

import math
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, Testbed
from tests.programs import Postgres

# Half a round trip for the event, the model's trip and first token, half a trip to Slack and its 40 ms.
FIRST_WORD = 0.38
# 99 more tokens.
CHAT = 1.37
# Twice: 0.34 s for the model to ask for three calls, and 0.52 s for the calls.
TOOLS = 3.09
# Its target is a third of the baseline's.
BURST_CPU = "burst, CPU a turn"


def main(setup):
    """First word, chat, tools, burst, Slack calls, start and memory."""
    with Testbed(setup) as testbed:
        # The first start makes the database. Most starts find one.
        testbed.start()
        testbed.stop()
        connected = testbed.warm_up()
        idle = testbed.memory
        yield from _alone(testbed)
        yield from _bursts(testbed)
        yield Figure("start to connected", connected, "s", most=1.5)
        yield Figure("memory, idle", idle, "MiB", most=345)
        yield Figure("memory, burst", testbed.peak_memory, "MiB", most=375)


def _alone(testbed):
    count = testbed.setup.size(5, 1)
    chats, chat_calls = _counting_calls(testbed, [Job() for _ in range(count)])
    replies = [testbed.turn(Job(words=5, context=(chat.id, chat.tokens[0])), chat.thread) for chat in chats]
    threads = [testbed.slack.post("Some talk.") for _ in chats]
    strangers = [testbed.turn(Job(words=5, context=("Some talk.",)), thread) for thread in threads]
    tools, tool_calls = _counting_calls(testbed, [Job(rounds=2) for _ in range(testbed.setup.size(3, 1))])
    yield Figure("first word", median(job.first_word for job in chats), "s", FIRST_WORD, times=1.08)
    follow_up = median(job.first_word for job in replies)
    yield Figure("first word, follow-up", follow_up, "s", FIRST_WORD, times=1.08)
    yield Figure("model requests, follow-up", max(job.requests for job in replies), "", most=1)
    in_thread = median(job.first_word for job in strangers)
    yield Figure("first word, in a thread", in_thread, "s", FIRST_WORD, times=1.25)
    yield Figure("chat", median(job.last_word for job in chats), "s", CHAT, times=1.035)
    yield Figure("tools", median(job.last_word for job in tools), "s", TOOLS, times=1.05)
    yield Figure("Slack calls, chat", chat_calls, "", most=6)
    yield Figure("Slack calls, tools", tool_calls, "", most=12)


def _counting_calls(testbed, jobs):
    counts = []
    for job in jobs:
        before = len(testbed.slack.calls)
        testbed.turn(job)
        # A call that follows the answer counts too.
        time.sleep(0.2)
        counts.append(len(testbed.slack.calls) - before)
    return jobs, max(counts)


def _chats_at_once(testbed):
    medians = []
    for _ in range(testbed.setup.size(3, 1)):
        testbed.check(jobs := testbed.together([Job() for _ in range(20)]))
        medians.append(median(job.first_word for job in jobs))
    return Figure("first word, 20 at once", median(medians), "s", FIRST_WORD, times=1.7)


def _bursts(testbed):
    jobs = _meet(testbed, 50)
    yield _chats_at_once(testbed)
    bot, own = testbed.cpu, time.process_time()
    bursts = [_burst(testbed, 50) for _ in range(testbed.setup.size(3, 1))]
    timed = 50 * len(bursts)
    bot, own = testbed.cpu - bot, time.process_time() - own
    lost = _lost(jobs) + sum(map(_lost, bursts))
    wait = None if lost else median(map(_percentile_95, bursts))
    yield Figure("burst, 95th percentile", wait, "s", TOOLS, times=1.5)
    yield Figure("burst, lost or wrong", lost, "", most=0)
    yield Figure(BURST_CPU, None if lost else 1000 * bot / timed, "ms")
    yield Figure("burst, stand-ins' CPU a turn", 1000 * own / timed, "ms")


def quotas(setup):
    """50 turns at once under Slack's published quotas."""
    with Testbed(setup) as testbed:
        testbed.warm_up()
        testbed.check(_meet(testbed, 50))
        testbed.slack.quotas = True
        testbed.check(jobs := _burst(testbed, 50))
        yield Figure("50 turns under quotas, slowest", max(j.last_word for j in jobs), "s", TOOLS, times=2.5)
        yield Figure(
            "50 turns under quotas, 429s", sum(c.error == "ratelimited" for c in testbed.slack.calls), ""
        )


def capacity(setup):
    """The most turns at once that one process holds with none lost."""
    held = []
    with Testbed(replace(setup, patience=20)) as testbed:
        testbed.warm_up()
        for count in setup.size((100, 200, 400, 700, 1000), (20, 60)):
            jobs = _burst(testbed, count, notices=True)
            if lost := _lost(jobs):
                yield Figure(f"{count} at once, turned away or lost", lost, "")
                break
            held, memory = jobs, testbed.peak_memory
        else:
            yield Figure(f"{count} at once (the most tried), lost", 0, "")
        if not held:
            testbed.check(jobs)
    yield Figure("most turns at once, none lost", len(held), "")
    yield Figure("most turns at once, 95th percentile", _percentile_95(held), "s", TOOLS)
    yield Figure("most turns at once, memory", memory, "MiB")


def soak(setup):
    """10,000 turns: memory, threads and open files after the first tenth, and at the end."""
    total, levels = setup.size(10_000, 200), []
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        for done in range(20, total + 1, 20):
            testbed.check(testbed.together([Job(words=20, rounds=int(n < 2)) for n in range(20)]))
            testbed.slack.calls.clear()
            if done in (total // 10, total):
                time.sleep(1)
                levels.append((testbed.memory, testbed.bots[0].num_threads(), testbed.bots[0].num_fds()))
    (memory, threads, files), end = levels
    yield Figure(f"{total:,} turns, memory", end[0], "MiB", memory, times=1.05)
    # A pool may still grow to the 20 turns that run at once.
    yield Figure(f"{total:,} turns, threads", end[1], "", threads, over=20)
    yield Figure(f"{total:,} turns, open files", end[2], "", files, over=20)


def processes(setup):
    """CPU for a turn with two processes on one PostgreSQL, against one."""
    costs = []
    with ExitStack() as stack:
        postgres = setup.postgres or stack.enter_context(Postgres())
        testbed = stack.enter_context(Testbed(replace(setup, postgres=postgres)))
        for _ in range(2):
            testbed.warm_up()
            for _ in range(setup.size(3, 1)):
                testbed.check(_burst(testbed, 50, notices=True))
            before, count = [sum(bot.cpu_times()[:2]) for bot in testbed.bots], setup.size(4, 1)
            for _ in range(count):
                testbed.check(_burst(testbed, 50, notices=True))
            spent = [sum(bot.cpu_times()[:2]) - old for bot, old in zip(testbed.bots, before, strict=True)]
            costs.append(1000 * sum(spent) / (50 * count))
    yield Figure("two processes, CPU a turn", costs[1], "ms", costs[0], times=1.15)
    yield Figure("two processes, the busier one's share", 100 * max(spent) / sum(spent), "%")


def _meet(testbed, count):
    """Timed turns come from people that the bot has seen before."""
    return testbed.together([Job(words=1) for _ in range(count)])


def _burst(testbed, count, *, notices=False):
    """`notices` allows the word that a server is slow, which an overloaded bot adds."""
    return testbed.together([Job(rounds=2, notices=notices) for _ in range(count)])


def _lost(jobs):
    if faults := [fault for job in jobs if (fault := job.fault)]:
        print(f"{len(faults)} of {len(jobs)} went wrong. In the first, {faults[0]}", file=sys.stderr)
    return len(faults)


def _percentile_95(jobs):
    return sorted(job.last_word for job in jobs)[math.ceil(0.95 * len(jobs)) - 1]
