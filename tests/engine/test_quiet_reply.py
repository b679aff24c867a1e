from dataclasses import replace

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.events import CallFinished, CallStarted, Decided, Moved, NeedsApproval, Progress
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.quiet_reply import MOVED, UNAPPROVED, UNFINISHED, QuietReply

READ, WRITE = Call("r", None, "look", {}), Call("w", None, "buy", {}, read_only=False)
CARD = Approval("a", (WRITE,), (), 0)


class Shown(list):
    show = list.append

    def finish(self):
        pass

    def abandon(self):
        pass


def play(*events, abandoned=False):
    shown, ended = Shown(), []
    reply = QuietReply(shown, None, ended.append)
    for event in events:
        reply.show(event)
    if abandoned:
        reply.abandon()
    reply.finish()
    return shown, ended


def test_silence_is_heard_in_pieces_and_after_a_broken_stream():
    reads = CallStarted(READ), Progress(READ, 3), CallFinished(READ)
    assert play(*reads, Text("The pr"), Retracted(6), Text("NOTHING_"), Text("TO_REPORT.")) == ([], [""])


def test_an_answer_that_says_more_than_the_word_is_shown_without_it():
    assert play(Text("The feed is stale. NOTHING_TO_REPORT"))[0] == [Text("The feed is stale. ")]


def test_a_write_is_shown_as_it_starts_with_what_led_to_it():
    events = [Text("Hm."), CallStarted(READ), CallStarted(WRITE)]
    assert play(*events) == (events, [UNFINISHED])


def test_a_run_is_not_over_while_its_card_waits_or_another_process_takes_it_up():
    assert play(NeedsApproval(CARD))[1] == play(Text("Done."), abandoned=True)[1] == []


def test_a_card_that_nobody_answers_is_a_failure_and_one_that_is_denied_is_not():
    expired, denied = (
        Approval("a", (), (), 0, decision=each) for each in (Decision.EXPIRED, Decision.DENIED)
    )
    assert play(Decided(expired), Text("Not done."))[1] == [UNAPPROVED]
    assert play(Decided(denied), Text("Not done."))[1] == [""]
    assert play(Decided(replace(denied, decision=Decision.WITHDRAWN)))[1] == [""]


def test_a_run_that_has_spoken_shows_its_progress_and_its_move_and_a_silent_one_neither():
    later = Progress(READ, 3), Moved(None)

    assert play(CallStarted(READ), *later) == ([], [])
    assert play(CallStarted(WRITE), *later) == ([CallStarted(WRITE), later[0], MOVED], [])
