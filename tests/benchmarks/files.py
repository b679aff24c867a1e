"""What an attached file costs: once, and in proportion to its size."""

import threading
from contextlib import contextmanager, suppress

import psutil

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, MIB, Testbed
from tests.files import samples

_PAGE = "Revenue rose in each region, and costs fell.\n" * 50
# A name, the usual size and its unit, how to make one, and what must reach the model.
_KINDS = (
    ("CSV", 65_000, "rows", lambda rows: samples.csv(samples.trades(rows)).encode("cp932"), "1000.5"),
    ("workbook", 20_000, "rows", lambda rows: samples.workbook(a=samples.trades(rows)), "1000.5"),
    ("PDF", 100, "pages", lambda pages: samples.pdf(*[_PAGE] * pages), "Revenue rose"),
    ("photo", 10, "megapixels", lambda n: samples.picture("jpeg", (int(1000 * n**0.5),) * 2), "image/jpeg"),
)


def files(setup):
    """A turn with a file of ten times the usual size, against the usual; then a follow-up, against no file."""
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        plain = 1000 * min(testbed.turn(Job(words=1)).last_word for _ in range(3))
        for name, usual, unit, make, sign in _KINDS:
            size, times, peaks = setup.size(usual, usual * 6 // 10), [], []
            for content in make(size), make(10 * size):
                thread = testbed.slack.post("", files={name: content}, silent=True)
                with _memory_added(testbed.bots[0], peaks):
                    times.append(1000 * testbed.turn(Job(words=1, context=(sign,)), thread).last_word)
            label = f"{name}, {10 * size:,} {unit}"
            yield Figure(label, times[1], "ms", times[0], times=10)
            yield Figure(f"{label}: memory added", peaks[1], "MiB", peaks[0])
            again = min(testbed.turn(Job(words=1, context=(sign,)), thread).last_word for _ in range(3))
            yield Figure(f"{label}: a follow-up", 1000 * again, "ms", plain, over=50)
        if len(testbed.slack.calls_to("download")) != 2 * len(_KINDS):
            testbed.fail("a file was downloaded more than once")


@contextmanager
def _memory_added(bot, peaks):
    """The peak of the bot and its converters together, sampled every 10 ms."""
    samples, done = [bot.memory_info().rss], threading.Event()

    def watch():
        while not done.wait(0.01):
            with suppress(psutil.NoSuchProcess):
                # Until it has started its own program, a child shows its parent's memory.
                children = [child for child in bot.children() if "collmbo_bot.files.child" in child.cmdline()]
                samples.append(sum(each.memory_info().rss for each in (bot, *children)))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    peaks.append((max(samples) - samples[0]) / MIB)
