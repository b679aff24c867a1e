"""What `run_code` costs: for a call, and in proportion to the data."""

from statistics import median

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, Testbed
from tests.files import samples

_SUM = "assert sum(row['price'] for row in rows(FILE)) == {}"


def code(setup):
    """A call of `run_code` against a read of a server; then an exact sum of 100,000 rows, and of a million."""
    with Testbed(setup, INSTANT) as testbed:

        def milliseconds(code, thread=None, rounds=1):
            job = Job(words=1, rounds=rounds, calls=1, code=code, notices=True)
            return 1000 * median(testbed.turn(job, thread).gaps)

        testbed.warm_up()
        yield Figure(
            "a call of run_code", milliseconds("pass", rounds=15), "ms", milliseconds("", rounds=15), over=30
        )
        usual, times = setup.size(100_000, 2_000), []
        for count in usual, 10 * usual:
            table = samples.trades(count)
            thread = testbed.slack.post("", files={"t.csv": samples.csv(table).encode("cp932")}, silent=True)
            times.append(milliseconds(_SUM.format(sum(row[2] for row in table[1:])), thread))
        yield Figure(f"a sum of {usual:,} rows", times[0], "ms", most=1000)
        yield Figure(f"a sum of {10 * usual:,} rows", times[1], "ms", times[0], times=10)
