"""What an attached file costs: once, and in proportion to its size."""

import threading
from contextlib import contextmanager, suppress

import psutil

from tests.benchmarks import inputs
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, MIB, Testbed
from tests.files import samples

_PAGE = "Revenue rose in each region, and costs fell.\n" * 50
# A name, the usual size and its unit, how to make one, and what must reach the model.
_KINDS = (
    ("CSV", 65_000, "rows", lambda rows: samples.csv(samples.trades(rows)).encode("cp932"), "Columns: id"),
    ("workbook", 20_000, "rows", lambda rows: samples.workbook(a=samples.trades(rows)), "Columns: id"),
    ("PDF", 100, "pages", lambda pages: samples.pdf(*[_PAGE] * pages), "Revenue rose"),
    ("photo", 10, "megapixels", lambda n: samples.picture("jpeg", (int(1000 * n**0.5),) * 2), "image/jpeg"),
)
_DOCUMENTS = (
    ("Word", 50, "pages", inputs.word, inputs.SIGN),
    ("PowerPoint", 50, "slides", inputs.presentation, inputs.SIGN),
    ("OpenDocument", 50, "pages", inputs.open_document, inputs.SIGN),
    ("HTML", 50, "pages", inputs.web_page, inputs.SIGN),
    ("e-mail", 5, "attachments", inputs.email, inputs.SIGN),
    ("scan", 2, "pages", inputs.scan, "data:"),
)


def files(setup):
    """A turn with a file of ten times the usual size, against the usual; then a follow-up, against no file."""
    return _attached(setup, _KINDS)


def documents(setup):
    """The same for Word, PowerPoint, OpenDocument, HTML, e-mails and scans."""
    return _attached(setup, _DOCUMENTS)


def _attached(setup, kinds):
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        plain = 1000 * min(testbed.turn(Job(words=1)).last_word for _ in range(3))
        for name, usual, unit, make, sign in kinds:
            size, times, peaks = setup.size(usual, usual * 6 // 10), [], []
            for content in make(size), make(10 * size):
                thread = testbed.slack.post("", files={name: content}, silent=True)
                with _memory_added(testbed.bots[0], peaks):
                    job = testbed.turn(Job(words=1, context=(sign,), notices=True), thread)
                times.append(1000 * job.last_word)
            label = f"{name}, {10 * size:,} {unit}"
            yield Figure(label, times[1], "ms", times[0], times=10)
            yield Figure(f"{label}: memory added", peaks[1], "MiB", peaks[0])
            again = min(testbed.turn(Job(words=1, context=(sign,)), thread).last_word for _ in range(3))
            yield Figure(f"{label}: a follow-up", 1000 * again, "ms", plain, over=50)
        if len(testbed.slack.calls_to("download")) != 2 * len(kinds):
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
