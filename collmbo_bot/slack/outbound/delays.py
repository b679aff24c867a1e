"""Every delay that sending uses, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SendDelays:
    # Between the first two sends. Later gaps grow.
    gap: float = 0.3
    # The least gap when only a call's progress has changed.
    progress: float = 3.0
    # How long a reply that is short of quota stays hidden before it shows its work so far.
    patience: float = 10.0
    # The wait after a first failure. It doubles, up to `longest_retry`.
    retry: float = 0.25
    longest_retry: float = 15.0
    # How long Slack may keep failing before the reply is put off, and its thread freed.
    outage: float = 900.0
    # When a stream is stopped. At 300 seconds Slack would end it, however busy, and show an error.
    stream: float = 270.0
    # How long a turn works before it shows a status. An answer that comes sooner needs none.
    status: float = 0.1
    # How often a status is set again. Slack removes it after two minutes.
    status_renewal: float = 50.0

    @property
    def draft(self) -> float:
        """The least gap between rewrites of a plain message, whose quota is half that of a stream."""
        return 3 * self.gap

    def after(self, sends: int, length: int, streams: int) -> float:
        """Return the gap after so many sends, of an answer of this length, while so many streams are open."""
        # Each send lays out the whole answer, so a gap that grows with its length keeps the total linear.
        own = min(1 + (sends - 1) / 4, 5) + length / 2_500
        # All streams share Slack's 100 appends a minute.
        return self.gap * max(own, min(2 * (streams - 1), 15))

    def backoff(self, failures: int) -> float:
        return min(self.retry * 2.0 ** min(failures - 1, 20), self.longest_retry)
