from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.benchmarks import stores
from tests.benchmarks.__main__ import WORKS, parse
from tests.benchmarks.figures import Figure, chart
from tests.benchmarks.jobs import WRITE, Incorrect, Job
from tests.benchmarks.sizes import policy
from tests.benchmarks.testbed import INSTANT, USUAL, Setup, Testbed


def test_the_benchmark_accepts_right_answers_and_no_others():
    with Testbed(Setup(quick=True), replace(INSTANT, network=USUAL.network), POLICY=policy(3)) as testbed:
        testbed.warm_up(first := Job(rounds=2, tool=WRITE))
        testbed.turn(Job(words=3, context=(first.tokens[0],)), first.thread)
        stores.multiply_steps(testbed.database_url, 100)
        stores.multiply_receipts(testbed.database_url, 100)
        right, doubled, cut = testbed.together([Job(words=5, rounds=1, tool=WRITE) for _ in range(3)])
        assert [job.fault for job in (right, doubled, cut)] == [None] * 3

        doubled.received.append(doubled.received[0])
        cut.words += 1
        with pytest.raises(Incorrect, match="2 of 3 answers"):
            testbed.check([right, doubled, cut])


def test_a_wrong_answer_meets_no_target_and_gets_no_bar():
    figures = [Figure("chat", 1.4, "s", 1.37, times=1.035), Figure("tools", None, "s", 3.09, times=1.05)]

    assert [figure.met for figure in figures] == [True, False]
    texts = [node.text for node in ElementTree.fromstring(chart(figures, []))]
    assert "1.02×" in texts
    assert "tools" not in texts


def test_all_names_every_work():
    assert parse(["all"]).works == list(WORKS)
