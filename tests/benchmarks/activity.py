"""Looking back at what happened, in Slack and on the command line, as the database fills."""

from statistics import median

from tests.benchmarks import inputs, stores
from tests.benchmarks.commands import run_command
from tests.benchmarks.controls import choose, timed
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, Job, Step
from tests.benchmarks.testbed import INSTANT, Testbed
from tests.fakes.slack.interactions import Card
from tests.harness import COLLMBO


def activity(setup):
    """Feedback, Details, the Home tab, search, `turns`, `usage` and `erase`, with 10,000 turns and 100,000."""
    sizes = setup.size((10_000, 100_000), (200, 2_000))
    small, large = (dict(_measure(setup, turns)) for turns in sizes)
    for name, seconds in large.items():
        yield Figure(f"{name}, {sizes[1]:,} turns", 1000 * seconds, "ms", 1000 * small[name], times=10)


def _measure(setup, turns):
    with Testbed(setup, INSTANT) as testbed:
        slack = testbed.slack
        testbed.warm_up(first := Job(rounds=1, calls=2))
        stores.spread_turns(testbed.database_url, turns)
        # One round for each 10,000 turns, so that what Details and `turns show` tell grows too.
        steps = (Step(f"{READ}-0", {"key": "$KEY"}, ""),) * max(1, turns // 10_000)
        long = testbed.turn(Job(words=1, steps=steps, result=" ".join(inputs.sentences(300)), notices=True))
        answer, admin, newcomer = long.replies[-1], slack.add_user("root", admin=True), slack.add_user("new")
        search = (Step("search_conversations", {"query": "word7"}, first.tokens[0]),)

        def opened(act):
            act()
            slack.wait_for_modal().close()

        for name, work in {
            "a rating": lambda: opened(lambda: Card(answer, slack.user).click("Good answer")),
            "Details": lambda: opened(lambda: choose(testbed, "details", answer)),
            "the Home tab": slack.open_home,
            "the Home tab of a newcomer": lambda: slack.open_home(newcomer),
            "the Home tab of an admin": lambda: slack.open_home(admin),
            "a turn with a search": lambda: testbed.turn(Job(words=1, steps=search)),
        }.items():
            yield name, median(timed(work) for _ in range(3))
        testbed.stop()
        turn_id = answer.blocks[-1]["block_id"].split()[-1]
        for name, more, expected in (
            ("turns list", [], "tokens in"),
            ("turns list --person", ["U7"], "tokens in"),
            ("turns list --feedback", ["good"], "tokens in"),
            ("turns show", [turn_id], long.tokens[0]),
            ("usage", [], "Total"),
            ("usage --by person", [], "Total"),
            ("erase", [slack.user.id], "Erased"),
        ):
            command = [COLLMBO, *name.split(), *more]
            yield f"collmbo {name}", run_command(command, testbed.folder, expected, **testbed.env).seconds
