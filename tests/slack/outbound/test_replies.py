import base64
from dataclasses import replace

import pytest

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.events import (
    Answered,
    CallFinished,
    CallStarted,
    Decided,
    NeedsApproval,
    NeedsInput,
    Notice,
    Progress,
)
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.surface import LeaseLost, Undelivered
from collmbo_bot.core.tools import Media, Outcome, Result
from collmbo_bot.core.turns import Request, Turn
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.outbound.steps import step
from collmbo_bot.slack.outbound.uploads import MOST_FILES
from collmbo_bot.slack.views.cards import note_card
from tests.fakes.slack.access import CALLS_A_MINUTE
from tests.slack.outbound.stage import QUICK, Stage, call, finished, rendered

APPROVAL = Approval("a1", (call(tool="place_order"),), (Quorum(frozenset({"U1"})),), 2e9)
DENIED = replace(APPROVAL, decision=Decision.DENIED)
CHART = Media("image/png", base64.b64encode(b"picture").decode())
FAULTS = {
    "429": {"status": 429, "retry_after": 0},
    "500 before": {"status": 500},
    "500 after": {"status": 500, "after_effect": True},
    "dropped before": {"drop": True},
    "dropped after": {"drop": True, "after_effect": True},
    "internal_error after": {"error": "internal_error", "after_effect": True},
}


def test_the_first_word_goes_at_once_and_the_rest_with_the_stop_however_long_the_gap(stage):
    reply = stage.begin("One", pace=SendDelays(gap=600))
    assert stage.messages[0].streaming
    assert stage.play(*[" more"] * 100, reply=reply) == ["One" + " more" * 100]
    assert stage.methods == ["chat.startStream", "chat.stopStream"]
    assert len(stage.memos) == 2


def test_the_first_word_after_a_call_goes_at_once_too(stage):
    reply = stage.reply(pace=SendDelays(gap=600))
    reply.show(finished(call()))
    stage.see("fetch")
    reply.show(Text("Found"))
    stage.see("Found")
    assert stage.play(" it.", reply=reply) == ["Found it."]


def test_the_first_word_does_not_wait_for_the_store(stage):
    on_show = []
    reply = stage.begin("One", remember=lambda memo: on_show.append(stage.texts))
    reply.finish()
    assert on_show == [["One"]]


@pytest.mark.parametrize("why", ["refused", "no recipient"])
def test_without_a_stream_the_answer_grows_in_one_plain_message(stage, why):
    stage.slack.streaming = why != "refused"
    stage.to = replace(stage.to, user=None) if why == "no recipient" else stage.to
    assert stage.play(" https://example.com", reply=stage.begin("See")) == ["See https://example.com"]
    assert not stage.messages[0].streamed
    assert not stage.messages[0].unfurls


def test_with_no_thread_the_answer_is_posted_once_at_the_top_level(stage):
    stage.to = replace(stage.to, thread_ts=None)
    stage.slack.fail("chat.postMessage", drop=True, after_effect=True)
    stage.play("Hello.")
    assert [m.text for m in stage.slack.conversation(stage.thread.channel).bot_messages] == ["Hello."]


def test_a_stream_that_slack_closes_after_one_sentence_still_gets_all_three(stage):
    reply = stage.begin("One.")
    stage.messages[0].close_stream()
    reply.show(Text(" Two."))
    stage.see("Two.")
    assert stage.play(" Three.", reply=reply) == ["One. Two. Three."]


def test_an_answer_whose_blocks_slack_refuses_keeps_its_rows_and_styles(stage):
    stage.client.quotas.pause("chat.startStream", "", 600)
    stage.slack.fail("chat.postMessage", error="invalid_blocks")
    stage.play(
        "# Plan\n\n| a | b |\n|---|---|\n| **one** | <!here> & co |\n\n2. [See](https://e.test) `x`\n[y](!here)"
    )
    [message] = stage.messages
    assert (
        message.raw_text
        == "*Plan*\n\n*a* | *b*\n*one* | &lt;!here&gt; &amp; co\n\n2. <https://e.test|See> `x`\n    y"
    )
    assert (message.blocks, message.pings) == ([], [])


@pytest.mark.parametrize(("refusals", "with_blocks"), [(1, True), (2, False)])
def test_a_long_japanese_answer_that_slack_refuses_comes_in_smaller_messages(stage, refusals, with_blocks):
    stage.slack.streaming = False
    reply = stage.begin("始め。", pace=replace(QUICK, gap=600))
    stage.slack.fail("chat.update", error="msg_blocks_too_long", times=refusals)
    assert "".join(stage.play("日本語の文です。" * 300, reply=reply)) == "始め。" + "日本語の文です。" * 300
    assert {bool(message.blocks) for message in stage.messages} == {with_blocks}


def test_an_answer_that_turns_out_to_be_a_table_arrives_whole_and_formatted(stage):
    stage.to = replace(stage.to, user=None)
    rest = "\n|---|---|" + "\n| 東京 | 晴れのち曇り、夕方から雨になるでしょう |" * 80
    assert stage.play(rest, reply=stage.begin("| 都市 | 天気 |")) == ["| 都市 | 天気 |" + rest]
    assert [block["type"] for block in stage.messages[0].wire()["blocks"]] == ["table"]
    assert [body["error"] for _, body in stage.slack.refusals] == ["block_mismatch"]


@pytest.mark.parametrize("times", [1, None])
@pytest.mark.parametrize("error", ["update_failed", "an_error_of_next_year", "edit_window_closed"])
def test_whatever_slack_says_to_an_edit_the_answer_arrives_once_and_formatted(stage, error, times):
    stage.slack.streaming = False
    reply = stage.begin("**One** more.")
    stage.slack.fail("chat.update", error=error, times=times)
    assert stage.play(" Two.", reply=reply) == ["**One** more. Two."]
    assert stage.messages[0].blocks


def test_a_refused_draft_does_not_cost_the_answer_its_blocks(stage):
    stage.slack.streaming = False
    stage.slack.fail("chat.postMessage", error="invalid_blocks")
    assert stage.play(" **Two.**", reply=stage.begin("One.")) == ["One. **Two.**"]
    assert stage.messages[0].blocks


@pytest.mark.parametrize("error", ["message_limit_exceeded", "token_revoked"])
def test_an_answer_that_slack_takes_in_no_form_is_kept(stage, error):
    stage.slack.streaming = False
    stage.slack.fail("chat.postMessage", error=error, times=None)
    with pytest.raises(Undelivered):
        stage.play("Kept.")
    stage.slack.mend()
    assert stage.play("Kept.", attempt=2) == ["Kept."]


@pytest.mark.parametrize("events", [(), ("",), (" \n", "\n"), ("void", Retracted(4)), (Notice(""),)])
def test_no_blank_message_is_sent(stage, events):
    assert stage.play(*events) == []
    assert stage.slack.refusals == []


def test_a_notice_is_plain_words_after_the_answer(stage):
    [text] = stage.play("\n```\ncode", Notice("Set *_KEY or [x](y) <!here>."), reply=stage.begin("Partly"))
    assert rendered(text).endswith("</code></pre>\n<p>Set *_KEY or [x](y) &lt;!here&gt;.</p>")


def test_a_notice_of_no_turn_is_posted_once(stage):
    stage.slack.fail("chat.postMessage", status=502, after_effect=True)
    Sender(stage.client, QUICK).notice(stage.to, "I am busy.")
    assert stage.texts == ["I am busy."]


def test_retracted_text_is_taken_back(stage):
    assert stage.play(Retracted(5), "right", reply=stage.begin("It is wrong")) == ["It is right"]


@pytest.mark.parametrize("streaming", [True, False])
def test_nothing_from_a_model_or_tool_pings_at_any_moment(stage, streaming):
    stage.slack.streaming = streaming
    reply = stage.begin("Hi")
    reply.show(Text(" there <!chan"))
    stage.see("there")
    reply.show(Text("nel> <!subteam^S1> <@U123> @here `<!here>`\n```\n<!everyone>\n```"))
    reply.show(Progress(call(tool="<!here>"), 5, "<!channel>"))
    stage.see("0:05")
    assert stage.messages[0].pings == []
    reply.finish()
    assert not any(ping in str(stage.slack.calls) for ping in ("<!", "<@", "@here"))


@pytest.mark.parametrize(
    "unit", ["A sentence of some words. ", "日本語の文です。", "## Title\n\ntext\n\n", "x"]
)
def test_a_long_answer_arrives_whole(stage, unit):
    text = unit * (25_000 // len(unit.encode()) if "#" not in unit else 100)
    texts = stage.play(text, reply=stage.begin("Start.\n\n"))
    assert len(texts) > 1
    assert "".join("".join(texts).split()) == "Start." + "".join(text.split())
    assert stage.slack.refusals == []


def test_calls_are_steps_inside_the_answer(stage):
    reply = stage.begin("Looking.")
    outcomes = [Outcome.OK, Outcome.FAILED, Outcome.REFUSED, Outcome.UNKNOWN]
    stage.play(*(finished(call(n), outcome) for n, outcome in enumerate(outcomes)), "Found.", reply=reply)
    [message] = stage.messages
    assert message.text == "Looking.\nFound."
    assert message.steps == [
        ("fetch (web)", "complete"),
        ("fetch (web) · failed", "error"),
        ("fetch (web) · refused", "error"),
        ("fetch (web) · outcome unknown", "error"),
    ]


@pytest.mark.parametrize("outcome", Outcome)
def test_a_step_shows_its_receipt_and_any_outcome_but_success(outcome):
    title = step(CallFinished(replace(call(), result=Result(outcome, "", receipt="3fa9c1d2")))).title
    assert title.endswith(" · receipt 3fa9c1d2")
    assert (title == "fetch (web) · receipt 3fa9c1d2") == (outcome is Outcome.OK)
    assert ("dry run, not sent" in title) == (outcome is Outcome.REHEARSED)


@pytest.mark.parametrize("ended_by", ["the bot", "Slack"])
def test_an_answer_that_outlasts_its_stream_arrives_as_a_new_message(stage, ended_by):
    reply = stage.reply(pace=replace(QUICK, stream=0.05 if ended_by == "the bot" else 600))
    reply.show(CallStarted(call()))
    stage.see("fetch")
    [stream] = stage.messages
    if ended_by == "Slack":
        stage.slack.stream_max_age = 0
    else:
        stage.slack.wait_for(lambda: not stream.streaming)
    reply.show(Progress(call(), 545, "year 2019", 0.9))
    stage.see("9:05 · 90% · year 2019")
    assert (stage.messages, stream.expired) == ([stream], ended_by == "Slack")
    stage.play(finished(call()), "Done.", reply=reply)
    assert [message.full_text for message in stage.messages] == ["✓ fetch (web)\nDone."]
    assert stream.deleted


def test_a_thousand_steps_fit_one_message(stage):
    events = [finished(call(n)) for n in range(999)] + [finished(call(999), Outcome.UNKNOWN)]
    assert stage.play(*events, "Done.") == ["Done."]
    assert "980 more calls · 979 done, 1 outcome unknown" in stage.messages[0].full_text


@pytest.mark.parametrize("method", [None, "upload", "files.completeUploadExternal"])
def test_an_image_is_shared_once_through_faults_and_a_replay(stage, method):
    stage.slack.fail(method, drop=True, after_effect=True)
    events = finished(call(), media=(CHART,)), "A chart."
    stage.play(*events)
    stage.play(*events, attempt=2)
    assert [(file.name, file.content) for file in stage.thread.files] == [("result.png", b"picture")]


def test_without_the_files_scope_the_answer_still_arrives(stage):
    stage.slack.scopes = set(stage.slack.scopes) - {"files:write"}
    assert stage.play(finished(call(), media=(CHART,)), "A chart.") == ["A chart."]


@pytest.mark.parametrize("memo_lost", [False, True])
def test_a_card_follows_the_text_and_is_rewritten_when_decided(stage, memo_lost):
    stage.play(NeedsApproval(APPROVAL), reply=stage.begin("I will order."))
    assert [message.buttons for message in stage.messages] == [[], ["Approve", "Deny"]]
    stage.memos += [{}] * memo_lost
    first, card, last = stage.play(Decided(DENIED), "Not ordered.", leg=1)
    assert (first, last) == ("I will order.", "Not ordered.")
    assert "Denied" in card
    assert stage.messages[1].buttons == []


def test_a_card_that_slack_refuses_does_not_end_in_silence(stage):
    stage.slack.fail("chat.postMessage", error="invalid_blocks")
    [text] = stage.play(NeedsApproval(APPROVAL))
    assert "place_order" in text
    assert "would not show the card" in text


def test_a_question_comes_while_its_call_runs_and_the_answer_below_it(stage):
    reply = stage.reply()
    reply.show(CallStarted(call()))
    reply.show(NeedsInput(call(), "q1", Question("Which city?")))
    stage.thread.wait_for_card()
    stage.play(Answered("q1", Answer("accept")), finished(call()), "Tokyo.", reply=reply)
    first, card, answer = stage.messages
    assert (first.steps, card.buttons, answer.text) == ([("fetch (web)", "complete")], [], "Tokyo.")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", ["startStream", "appendStream", "stopStream", "postMessage", "update"])
def test_a_fault_loses_no_text_and_repeats_none(stage, method, fault):
    stage.slack.streaming = "Stream" in method
    stage.slack.fail(f"chat.{method}", **FAULTS[fault])
    reply = stage.begin("One.", pace=replace(QUICK, patience=0))
    reply.show(Text(" Two."))
    stage.see("Two.")
    assert stage.play(" Three.", reply=reply) == ["One. Two. Three."]
    assert stage.slack.calls_to(f"chat.{method}")[0].error


@pytest.mark.parametrize("events", [(" Two.",), (Retracted(1), ". Two.")], ids=["appended", "rewritten"])
def test_a_stream_that_may_not_be_stopped_holds_up_neither_the_last_words_nor_a_card(stage, events):
    stage.slack.fail("chat.stopStream", status=429, retry_after=600)
    reply = stage.begin("One." if len(events) == 1 else "One?", pace=replace(QUICK, gap=600))
    *_, text, _ = stage.play(*events, NeedsApproval(APPROVAL), reply=reply, stopped=False)
    assert (text, stage.messages[-1].buttons) == ("One. Two.", ["Approve", "Deny"])
    reply.abandon()


def test_a_question_does_not_wait_for_a_rate_limited_stream(stage):
    stage.slack.fail("chat.appendStream", status=429, retry_after=600)
    reply = stage.begin("Looking.")
    reply.show(CallStarted(call()))
    reply.show(NeedsInput(call(), "q1", Question("Which city?")))
    stage.thread.wait_for_card()
    texts = stage.play(Answered("q1", Answer("accept")), finished(call()), "Tokyo.", reply=reply)
    assert texts[::2] == ["Looking.", "Tokyo."]


def test_a_later_leg_does_not_take_a_stream_that_waits_for_its_stop_for_its_own(stage):
    stage.slack.fail("chat.stopStream", status=429, retry_after=600)
    stage.play(reply=(reply := stage.begin("One.")), stopped=False)
    assert stage.play("Two.", leg=1, attempt=2, stopped=False) == ["One.", "Two."]
    reply.abandon()


def test_a_message_that_someone_deleted_is_posted_again_whole(stage):
    reply = stage.begin("One.")
    stage.messages[0].delete()
    assert stage.play(" Two.", reply=reply) == ["One. Two."]


def test_a_channel_that_is_gone_is_logged_and_ends_the_reply(stage, caplog):
    stage.thread.channel.archived = True
    assert stage.play("Hello.") == []
    assert len(stage.methods) == 1
    assert "is_archived" in caplog.text


@pytest.mark.parametrize("error", ["restricted_action_thread_locked", "cannot_reply_to_message"])
def test_an_answer_that_its_thread_will_not_take_goes_to_the_askers_dm(stage, error):
    stage.slack.streaming = False
    stage.slack.fail("chat.postMessage", error=error)
    assert stage.play("Hello.") == []
    [message] = stage.slack.conversation(stage.slack.dm_channel()).bot_messages
    assert message.text == "Slack does not let me write in that thread, so here is the answer.\n\nHello."


def test_an_outage_is_outlasted_and_a_long_one_hands_the_answer_back(stage):
    stage.slack.streaming = False
    stage.slack.fail("chat.postMessage", status=503, times=8)
    assert stage.play("Hello.") == ["Hello."]
    stage.slack.fail("chat.postMessage", status=503, times=None)
    with pytest.raises(Undelivered):
        stage.play("Kept.", leg=1, pace=replace(QUICK, outage=0.05))
    stage.slack.mend()
    assert stage.play("Kept.", leg=1, attempt=2) == ["Hello.", "Kept."]


def crash(memo):
    raise LeaseLost


@pytest.mark.parametrize("remember", [None, crash])
@pytest.mark.parametrize("streaming", [True, False])
def test_after_a_crash_the_half_written_message_is_finished_in_place(stage, streaming, remember):
    stage.slack.streaming = streaming
    stage.begin("The first wording", remember=remember).abandon()
    [half] = stage.messages
    assert stage.play("Another wording.", attempt=2) == ["Another wording."]
    assert stage.messages == [half]


def test_after_a_crash_neither_answer_nor_card_comes_twice(stage):
    stage.play("I will order.", NeedsApproval(APPROVAL), remember=lambda memo: None)
    before = stage.messages
    stage.play("I will order.", NeedsApproval(APPROVAL), attempt=2)
    assert stage.messages == before
    assert before[1].buttons == ["Approve", "Deny"]


def test_after_a_crash_a_shorter_answer_leaves_nothing_of_the_longer(stage):
    assert len(stage.play("Many words. " * 2000)) == 3
    assert stage.play("Few.", attempt=2) == ["Few."]


def test_recovery_leaves_the_messages_of_other_turns_and_legs_alone(stage):
    stage.play("An earlier leg.")
    mine, stage.id = stage.id, "another-turn"
    other = stage.reply(remember=lambda memo: None)
    other.show(CallStarted(call()))
    stage.see("fetch")
    stage.id = mine
    recovered = stage.reply(attempt=2, leg=1)
    recovered.show(Text("Mine."))
    recovered.finish()
    assert stage.play(finished(call()), "Theirs.", reply=other) == ["An earlier leg.", "Theirs.", "Mine."]


def test_an_abandoned_reply_sends_nothing_more(stage):
    reply = stage.begin("One.")
    reply.abandon()
    reply.show(Text(" Two."))
    reply.finish()
    assert stage.methods == ["chat.startStream"]


def test_answers_stream_for_as_long_as_slack_allows_it(stage):
    for leg in range(25):
        stage.play(reply=stage.begin(f"Answer {leg}.", leg=leg))
    assert [message.streamed for message in stage.messages] == [True] * 25


@pytest.mark.parametrize("unlimited", [None, "chat.startStream"])
def test_fifty_turns_at_once_never_wait_for_the_published_quotas(slack, client, unlimited, monkeypatch):
    slack.quotas = True
    monkeypatch.delitem(CALLS_A_MINUTE, unlimited, raising=False)
    stages = [Stage(slack, client, slack.add_channel(f"c{number}")) for number in range(50)]
    # A reply that had to wait out a minute's quota would pass QUICK.outage, and raise.
    replies = [stage.reply() for stage in stages]
    for event in CallStarted(call()), finished(call()), Text("Done"), Text("."):
        for reply in replies:
            reply.show(event)
    slack.wait_for(lambda: len(slack.calls_to("chat.startStream")) > (40 if unlimited else 20))
    answers = [
        stage.play(reply=each, stopped=not unlimited) for stage, each in zip(stages, replies, strict=True)
    ]
    assert answers == [["Done."]] * 50
    for reply in replies:
        reply.abandon()
    assert {call.method for call in slack.calls if call.error} <= {
        f"chat.{verb}Stream" for verb in ("start", "append", "stop")
    }


def test_a_thread_that_cannot_be_read_back_still_gets_its_answer(stage):
    stage.slack.fail("conversations.replies", error="missing_scope")
    assert stage.play("Hello.", attempt=2) == ["Hello."]


def test_short_of_streams_the_answer_is_posted_once_unless_it_takes_long(stage):
    stage.client.quotas.pause("chat.startStream", "", 600)
    assert stage.play(finished(call()), "Quick.") == ["Quick."]
    assert stage.methods == ["chat.postMessage"]
    stage = Stage(stage.slack, stage.client, stage.slack.add_channel("other"))
    slow = stage.reply(leg=1, pace=replace(QUICK, patience=0.02))
    slow.show(Progress(call(), 30))
    stage.see("0:30")
    assert stage.play(finished(call()), "Slow.", reply=slow) == ["Slow."]


def test_a_private_call_never_shows_in_a_channel(stage):
    stage.play(finished(replace(call(tool="get_balance"), private=True), media=(CHART,)), "Stopped.")
    assert [message.full_text for message in stage.messages] == ["Stopped."]


def test_late_progress_does_not_reopen_a_finished_step(stage):
    stage.play(finished(call()), Progress(call(), 30), "Done.")
    assert "fetch (web)" in stage.messages[0].full_text
    assert "·" not in stage.messages[0].full_text


def test_only_so_many_files_are_shared(stage):
    stage.play(finished(call(), media=(CHART,) * (MOST_FILES + 2)))
    assert len(stage.thread.files) == MOST_FILES


def test_a_file_that_slack_keeps_failing_is_given_up_and_the_answer_stands(stage):
    stage.slack.fail("upload", status=500, times=None)
    assert stage.play(finished(call(), media=(CHART,)), "A chart.") == ["A chart."]
    assert stage.slack.calls_to("files.completeUploadExternal") == []


def test_a_stream_whose_stop_was_refused_is_stopped_again_before_it_is_rewritten(stage):
    reply = stage.begin("One.", pace=replace(QUICK, gap=600))
    stage.slack.fail("chat.stopStream", error="invalid_arguments", times=2)
    assert stage.play(" Two.", reply=reply) == ["One. Two."]


def test_the_head_of_a_private_thread_is_not_tried_for_ever(stage):
    stage.slack.fail("chat.postMessage", status=503, times=20)
    turn = Turn("turn", Request("key", "conversation", stage.to.channel, None, 0))
    with pytest.raises(SlackUnavailable):
        Sender(stage.client, QUICK).post_once(stage.to, turn, "branch", note_card("Here."))


def test_a_reply_that_is_abandoned_between_two_calls_does_not_make_the_second(stage):
    reply = stage.reply(remember=lambda memo: memo["files"] and reply.abandon())
    reply.show(finished(call(), media=(CHART,)))
    reply.finish()
    assert (stage.methods[-1], stage.thread.files) == ("upload", [])


def test_recovery_does_not_take_another_apps_message_for_its_own(stage):
    stage.thread.reply("noted", user=stage.slack.add_user("scribe", bot=True))
    assert stage.play("Hello.", attempt=2) == ["Hello."]
    assert stage.slack.refusals == []
