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
from collmbo_bot.slack.outbound.quotas import Quotas
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.outbound.steps import step
from collmbo_bot.slack.outbound.uploads import MOST_FILES
from collmbo_bot.slack.views.cards import note_card
from tests.fakes.slack.access import CALLS_A_MINUTE
from tests.harness.replies import QUICK, ReplyPlayer, call, finished, rendered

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


def test_the_first_word_goes_at_once_and_the_rest_with_the_stop_however_long_the_gap(player):
    reply = player.begin("One", pace=SendDelays(gap=600))
    assert player.messages[0].streaming
    assert player.play(*[" more"] * 100, reply=reply) == ["One" + " more" * 100]
    assert player.methods == ["chat.startStream", "chat.stopStream"]
    assert len(player.memos) == 2


def test_the_first_word_after_a_call_goes_at_once_too(player):
    reply = player.reply(pace=SendDelays(gap=600))
    reply.show(finished(call()))
    player.see("fetch")
    reply.show(Text("Found"))
    player.see("Found")
    assert player.play(" it.", reply=reply) == ["Found it."]


def test_the_first_word_does_not_wait_for_the_store(player):
    on_show = []
    reply = player.begin("One", remember=lambda memo: on_show.append(player.texts))
    reply.finish()
    assert on_show == [["One"]]


@pytest.mark.parametrize("why", ["refused", "no recipient"])
def test_without_a_stream_the_answer_grows_in_one_plain_message(player, why):
    player.slack.streaming = why != "refused"
    player.to = replace(player.to, user=None) if why == "no recipient" else player.to
    assert player.play(" https://example.com", reply=player.begin("See")) == ["See https://example.com"]
    assert not player.messages[0].streamed
    assert not player.messages[0].unfurls


def test_with_no_thread_the_answer_is_posted_once_at_the_top_level(player):
    player.to = replace(player.to, thread_ts=None)
    player.slack.fail("chat.postMessage", drop=True, after_effect=True)
    player.play("Hello.")
    assert [m.text for m in player.slack.conversation(player.thread.channel).bot_messages] == ["Hello."]


def test_a_stream_that_slack_closes_after_one_sentence_still_gets_all_three(player):
    reply = player.begin("One.")
    player.messages[0].close_stream()
    reply.show(Text(" Two."))
    player.see("Two.")
    assert player.play(" Three.", reply=reply) == ["One. Two. Three."]


def test_an_answer_whose_feedback_buttons_slack_refuses_comes_without_them(player):
    player.client.quotas.pause("chat.startStream", "", 600)
    player.slack.fail("chat.postMessage", error="invalid_blocks")
    player.play("**Hello**")
    assert [block["type"] for block in player.messages[0].blocks] == ["markdown"]


def test_an_answer_whose_blocks_slack_refuses_keeps_its_rows_and_styles(player):
    player.client.quotas.pause("chat.startStream", "", 600)
    player.slack.fail("chat.postMessage", error="invalid_blocks", times=2)
    player.play(
        "# Plan\n\n| a | b |\n|---|---|\n| **one** | <!here> & co |\n\n2. [See](https://e.test) `x`\n[y](!here)"
    )
    [message] = player.messages
    assert (
        message.raw_text
        == "*Plan*\n\n*a* | *b*\n*one* | &lt;!here&gt; &amp; co\n\n2. <https://e.test|See> `x`\n    y"
    )
    assert (message.blocks, message.pings) == ([], [])


@pytest.mark.parametrize(("refusals", "with_blocks"), [(1, True), (2, False)])
def test_a_long_japanese_answer_that_slack_refuses_comes_in_smaller_messages(player, refusals, with_blocks):
    player.slack.streaming = False
    reply = player.begin("始め。", pace=replace(QUICK, gap=600))
    player.slack.fail("chat.update", error="msg_blocks_too_long", times=refusals)
    assert "".join(player.play("日本語の文です。" * 300, reply=reply)) == "始め。" + "日本語の文です。" * 300
    assert {bool(message.blocks) for message in player.messages} == {with_blocks}


def test_an_answer_that_turns_out_to_be_a_table_arrives_whole_and_formatted(player):
    player.to = replace(player.to, user=None)
    rest = "\n|---|---|" + "\n| 東京 | 晴れのち曇り、夕方から雨になるでしょう |" * 80
    assert player.play(rest, reply=player.begin("| 都市 | 天気 |")) == ["| 都市 | 天気 |" + rest]
    assert [block["type"] for block in player.messages[0].wire()["blocks"]] == ["table", "context_actions"]
    assert [body["error"] for _, body in player.slack.refusals] == ["block_mismatch"]


@pytest.mark.parametrize("times", [1, None])
@pytest.mark.parametrize("error", ["update_failed", "an_error_of_next_year", "edit_window_closed"])
def test_whatever_slack_says_to_an_edit_the_answer_arrives_once_and_formatted(player, error, times):
    player.slack.streaming = False
    reply = player.begin("**One** more.")
    player.slack.fail("chat.update", error=error, times=times)
    assert player.play(" Two.", reply=reply) == ["**One** more. Two."]
    assert player.messages[0].blocks


def test_a_refused_draft_does_not_cost_the_answer_its_blocks(player):
    player.slack.streaming = False
    player.slack.fail("chat.postMessage", error="invalid_blocks")
    assert player.play(" **Two.**", reply=player.begin("One.")) == ["One. **Two.**"]
    assert player.messages[0].blocks


@pytest.mark.parametrize("error", ["message_limit_exceeded", "token_revoked"])
def test_an_answer_that_slack_takes_in_no_form_is_kept(player, error):
    player.slack.streaming = False
    player.slack.fail("chat.postMessage", error=error, times=None)
    with pytest.raises(Undelivered):
        player.play("Kept.")
    player.slack.mend()
    assert player.play("Kept.", attempt=2) == ["Kept."]


@pytest.mark.parametrize("events", [(), ("",), (" \n", "\n"), ("void", Retracted(4)), (Notice(""),)])
def test_no_blank_message_is_sent(player, events):
    assert player.play(*events) == []
    assert player.slack.refusals == []


def test_a_notice_is_plain_words_after_the_answer(player):
    [text] = player.play("\n```\ncode", Notice("Set *_KEY or [x](y) <!here>."), reply=player.begin("Partly"))
    assert rendered(text).endswith("</code></pre>\n<p>Set *_KEY or [x](y) &lt;!here&gt;.</p>")


def test_a_notice_of_no_turn_is_posted_once(player):
    player.slack.fail("chat.postMessage", status=502, after_effect=True)
    Sender(player.client, QUICK).notice(player.to, "I am busy.")
    assert player.texts == ["I am busy."]


def test_retracted_text_is_taken_back(player):
    assert player.play(Retracted(5), "right", reply=player.begin("It is wrong")) == ["It is right"]


@pytest.mark.parametrize("streaming", [True, False])
def test_nothing_from_a_model_or_tool_pings_at_any_moment(player, streaming):
    player.slack.streaming = streaming
    reply = player.begin("Hi")
    reply.show(Text(" there <!chan"))
    player.see("there")
    reply.show(Text("nel> <!subteam^S1> <@U123> @here `<!here>`\n```\n<!everyone>\n```"))
    reply.show(Progress(call(tool="<!here>"), 5, "<!channel>"))
    player.see("0:05")
    assert player.messages[0].pings == []
    reply.finish()
    assert not any(ping in str(player.slack.calls) for ping in ("<!", "<@", "@here"))


@pytest.mark.parametrize(
    "unit", ["A sentence of some words. ", "日本語の文です。", "## Title\n\ntext\n\n", "x"]
)
def test_a_long_answer_arrives_whole(player, unit):
    text = unit * (25_000 // len(unit.encode()) if "#" not in unit else 100)
    texts = player.play(text, reply=player.begin("Start.\n\n"))
    assert len(texts) > 1
    assert "".join("".join(texts).split()) == "Start." + "".join(text.split())
    assert player.slack.refusals == []


def test_calls_are_steps_inside_the_answer(player):
    reply = player.begin("Looking.")
    outcomes = [Outcome.OK, Outcome.FAILED, Outcome.REFUSED, Outcome.UNKNOWN]
    player.play(*(finished(call(n), outcome) for n, outcome in enumerate(outcomes)), "Found.", reply=reply)
    [message] = player.messages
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
def test_an_answer_that_outlasts_its_stream_arrives_as_a_new_message(player, ended_by):
    reply = player.reply(pace=replace(QUICK, stream=0.05 if ended_by == "the bot" else 600))
    reply.show(CallStarted(call()))
    player.see("fetch")
    [stream] = player.messages
    if ended_by == "Slack":
        player.slack.stream_max_age = 0
    else:
        player.slack.wait_for(lambda: not stream.streaming)
    reply.show(Progress(call(), 545, "year 2019", 0.9))
    player.see("9:05 · 90% · year 2019")
    assert (player.messages, stream.expired) == ([stream], ended_by == "Slack")
    player.play(finished(call()), "Done.", reply=reply)
    assert [message.full_text for message in player.messages] == ["✓ fetch (web)\nDone."]
    assert stream.deleted


def test_a_stream_that_slack_has_ended_no_longer_slows_the_others(player):
    reply = player.begin("One ")
    player.slack.stream_max_age = 0

    assert player.play("two", reply=reply) == ["One two"]
    assert player.client.quotas.open_streams == 0


def test_a_thousand_steps_fit_one_message(player):
    events = [finished(call(n)) for n in range(999)] + [finished(call(999), Outcome.UNKNOWN)]
    assert player.play(*events, "Done.") == ["Done."]
    assert "980 more calls · 979 done, 1 outcome unknown" in player.messages[0].full_text


@pytest.mark.parametrize("method", [None, "upload", "files.completeUploadExternal"])
def test_an_image_is_shared_once_through_faults_and_a_replay(player, method):
    player.slack.fail(method, drop=True, after_effect=True)
    events = finished(call(), media=(CHART,)), "A chart."
    player.play(*events)
    player.play(*events, attempt=2)
    assert [(file.name, file.content) for file in player.thread.files] == [("result.png", b"picture")]


def test_without_the_files_scope_the_answer_still_arrives(player):
    player.slack.scopes = set(player.slack.scopes) - {"files:write"}
    assert player.play(finished(call(), media=(CHART,)), "A chart.") == ["A chart."]


@pytest.mark.parametrize("memo_lost", [False, True])
def test_a_card_follows_the_text_and_is_rewritten_when_decided(player, memo_lost):
    player.play(NeedsApproval(APPROVAL), reply=player.begin("I will order."))
    buttons = ["Approve", "Deny", "Edit", "Deny with reason", "Read in full"]
    assert [message.buttons for message in player.messages] == [[], buttons]
    player.memos += [{}] * memo_lost
    first, card, last = player.play(Decided(DENIED), "Not ordered.", leg=1)
    assert (first, last) == ("I will order.", "Not ordered.")
    assert "Denied" in card
    assert player.messages[1].buttons == []


def test_a_card_that_slack_refuses_does_not_end_in_silence(player):
    player.slack.fail("chat.postMessage", error="invalid_blocks")
    [text] = player.play(NeedsApproval(APPROVAL))
    assert "place_order" in text
    assert "would not show the card" in text


def test_a_question_comes_while_its_call_runs_and_the_answer_below_it(player):
    reply = player.reply()
    reply.show(CallStarted(call()))
    reply.show(NeedsInput(call(), "q1", Question("Which city?")))
    player.thread.wait_for_card()
    player.play(Answered("q1", Answer("accept")), finished(call()), "Tokyo.", reply=reply)
    first, card, answer = player.messages
    assert (first.steps, card.buttons, answer.text) == ([("fetch (web)", "complete")], [], "Tokyo.")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", ["startStream", "appendStream", "stopStream", "postMessage", "update"])
def test_a_fault_loses_no_text_and_repeats_none(player, method, fault):
    player.slack.streaming = "Stream" in method
    player.slack.fail(f"chat.{method}", **FAULTS[fault])
    reply = player.begin("One.", pace=replace(QUICK, patience=0))
    reply.show(Text(" Two."))
    player.see("Two.")
    assert player.play(" Three.", reply=reply) == ["One. Two. Three."]
    assert player.slack.calls_to(f"chat.{method}")[0].error


@pytest.mark.parametrize("events", [(" Two.",), (Retracted(1), ". Two.")], ids=["appended", "rewritten"])
def test_a_stream_that_may_not_be_stopped_holds_up_neither_the_last_words_nor_a_card(player, events):
    player.slack.fail("chat.stopStream", status=429, retry_after=600)
    reply = player.begin("One." if len(events) == 1 else "One?", pace=replace(QUICK, gap=600))
    *_, text, _ = player.play(*events, NeedsApproval(APPROVAL), reply=reply, stopped=False)
    assert (text, player.messages[-1].buttons[:2]) == ("One. Two.", ["Approve", "Deny"])
    reply.abandon()


def test_once_slack_has_limited_streams_none_starts_that_could_not_be_stopped(slack, client):
    client.quotas.pause("chat.startStream", "", 0)
    # Slack's quota of starts is free again, as it is when these began over a minute ago.
    players = [ReplyPlayer(slack, client, slack.add_channel(f"c{number}")) for number in range(21)]
    replies = [player.begin("One.", pace=replace(QUICK, patience=0)) for player in players]
    slack.quotas = True

    answers = [player.play(" Two.", reply=each) for player, each in zip(players, replies, strict=True)]

    assert answers == [["One. Two."]] * 21
    assert [call.error for call in slack.calls_to("chat.stopStream")] == [None] * 20


def test_while_long_streams_hold_the_quota_a_first_word_still_shows_at_once(player):
    now = [0.0]
    player.client.quotas = Quotas(lambda: now[0])
    for number in range(20):
        player.client.quotas.reserve_stop(str(number))
    now[0] = 61

    assert player.play(" Two.", reply=player.begin("One.", pace=SendDelays(patience=600))) == ["One. Two."]
    assert player.methods == ["chat.postMessage", "chat.update"]


def test_streams_that_slack_will_not_stop_still_get_their_last_words(slack, client, monkeypatch):
    slack.quotas = True
    monkeypatch.delitem(CALLS_A_MINUTE, "chat.startStream")
    players = [ReplyPlayer(slack, client, slack.add_channel(f"c{number}")) for number in range(30)]
    replies = [player.begin("One.") for player in players]
    for number in range(70):
        replies[number % 10].show(Text(f" {number}."))
        players[number % 10].see(f" {number}.")
    assert not client.quotas.spare("chat.appendStream")

    answers = [
        player.play(" End.", reply=each, stopped=False) for player, each in zip(players, replies, strict=True)
    ]

    assert answers[10:] == [["One. End."]] * 20
    assert not any(call.error for call in slack.calls_to("chat.appendStream"))
    for reply in replies:
        reply.abandon()


def test_a_question_does_not_wait_for_a_rate_limited_stream(player):
    player.slack.fail("chat.appendStream", status=429, retry_after=600)
    reply = player.begin("Looking.")
    reply.show(CallStarted(call()))
    reply.show(NeedsInput(call(), "q1", Question("Which city?")))
    player.thread.wait_for_card()
    texts = player.play(Answered("q1", Answer("accept")), finished(call()), "Tokyo.", reply=reply)
    assert texts[::2] == ["Looking.", "Tokyo."]


def test_a_later_leg_does_not_take_a_stream_that_waits_for_its_stop_for_its_own(player):
    player.slack.fail("chat.stopStream", status=429, retry_after=600)
    player.play(reply=(reply := player.begin("One.")), stopped=False)
    assert player.play("Two.", leg=1, attempt=2, stopped=False) == ["One.", "Two."]
    reply.abandon()


def test_a_message_that_someone_deleted_is_posted_again_whole(player):
    reply = player.begin("One.")
    player.messages[0].delete()
    assert player.play(" Two.", reply=reply) == ["One. Two."]


def test_a_channel_that_is_gone_is_logged_and_ends_the_reply(player, caplog):
    player.thread.channel.archived = True
    assert player.play("Hello.") == []
    assert len(player.methods) == 1
    assert "is_archived" in caplog.text


@pytest.mark.parametrize("error", ["restricted_action_thread_locked", "cannot_reply_to_message"])
def test_an_answer_that_its_thread_will_not_take_goes_to_the_askers_dm(player, error):
    player.slack.streaming = False
    player.slack.fail("chat.postMessage", error=error)
    assert player.play("Hello.") == []
    [message] = player.slack.conversation(player.slack.dm_channel()).bot_messages
    assert message.text == "Slack does not let me write in that thread, so here is the answer.\n\nHello."


def test_an_outage_is_outlasted_and_a_long_one_hands_the_answer_back(player):
    player.slack.streaming = False
    player.slack.fail("chat.postMessage", status=503, times=8)
    assert player.play("Hello.") == ["Hello."]
    player.slack.fail("chat.postMessage", status=503, times=None)
    with pytest.raises(Undelivered):
        player.play("Kept.", leg=1, pace=replace(QUICK, outage=0.05))
    player.slack.mend()
    assert player.play("Kept.", leg=1, attempt=2) == ["Hello.", "Kept."]


def crash(memo):
    raise LeaseLost


@pytest.mark.parametrize("remember", [None, crash])
@pytest.mark.parametrize("streaming", [True, False])
def test_after_a_crash_the_half_written_message_is_finished_in_place(player, streaming, remember):
    player.slack.streaming = streaming
    player.begin("The first wording", remember=remember).abandon()
    [half] = player.messages
    assert player.play("Another wording.", attempt=2) == ["Another wording."]
    assert player.messages == [half]


def test_after_a_crash_neither_answer_nor_card_comes_twice(player):
    player.play("I will order.", NeedsApproval(APPROVAL), remember=lambda memo: None)
    before = player.messages
    player.play("I will order.", NeedsApproval(APPROVAL), attempt=2)
    assert player.messages == before
    assert before[1].buttons[:2] == ["Approve", "Deny"]


def test_after_a_crash_a_shorter_answer_leaves_nothing_of_the_longer(player):
    assert len(player.play("Many words. " * 2000)) == 3
    assert player.play("Few.", attempt=2) == ["Few."]


def test_recovery_leaves_the_messages_of_other_turns_and_legs_alone(player):
    player.play("An earlier leg.")
    mine, player.id = player.id, "another-turn"
    other = player.reply(remember=lambda memo: None)
    other.show(CallStarted(call()))
    player.see("fetch")
    player.id = mine
    recovered = player.reply(attempt=2, leg=1)
    recovered.show(Text("Mine."))
    recovered.finish()
    assert player.play(finished(call()), "Theirs.", reply=other) == ["An earlier leg.", "Theirs.", "Mine."]


def test_an_abandoned_reply_sends_nothing_more(player):
    reply = player.begin("One.")
    reply.abandon()
    reply.show(Text(" Two."))
    reply.finish()
    assert player.methods == ["chat.startStream"]


def test_answers_stream_for_as_long_as_slack_allows_it(player):
    for leg in range(25):
        player.play(reply=player.begin(f"Answer {leg}.", leg=leg))
    assert [message.streamed for message in player.messages] == [True] * 25


@pytest.mark.parametrize("unlimited", [None, "chat.startStream"])
def test_fifty_turns_at_once_never_wait_for_the_published_quotas(slack, client, unlimited, monkeypatch):
    slack.quotas = True
    monkeypatch.delitem(CALLS_A_MINUTE, unlimited, raising=False)
    players = [ReplyPlayer(slack, client, slack.add_channel(f"c{number}")) for number in range(50)]
    # A reply that had to wait out a minute's quota would pass QUICK.outage, and raise.
    replies = [player.reply() for player in players]
    for event in CallStarted(call()), finished(call()), Text("Done"), Text("."):
        for reply in replies:
            reply.show(event)
    slack.wait_for(lambda: len(slack.calls_to("chat.startStream")) > (40 if unlimited else 20))
    answers = [
        player.play(reply=each, stopped=not unlimited) for player, each in zip(players, replies, strict=True)
    ]
    assert [(texts[-1], texts.count("Done.")) for texts in answers] == [("Done.", 1)] * 50
    # An unfinished stream that Slack lets us neither add to nor stop stays above the answer, until it can be deleted.
    assert all(each.streaming for player in players for each in player.messages[:-1])
    for reply in replies:
        reply.abandon()
    assert {call.method for call in slack.calls if call.error} <= {
        f"chat.{verb}Stream" for verb in ("start", "append", "stop")
    }


def test_a_thread_that_cannot_be_read_back_still_gets_its_answer(player):
    player.slack.fail("conversations.replies", error="missing_scope")
    assert player.play("Hello.", attempt=2) == ["Hello."]


def test_short_of_streams_the_answer_is_posted_once_unless_it_takes_long(player):
    player.client.quotas.pause("chat.startStream", "", 600)
    assert player.play(finished(call()), "Quick.") == ["Quick."]
    assert player.methods == ["chat.postMessage"]
    player = ReplyPlayer(player.slack, player.client, player.slack.add_channel("other"))
    slow = player.reply(leg=1, pace=replace(QUICK, patience=0.02))
    slow.show(Progress(call(), 30))
    player.see("0:30")
    assert player.play(finished(call()), "Slow.", reply=slow) == ["Slow."]


def test_a_private_call_never_shows_in_a_channel(player):
    player.play(finished(replace(call(tool="get_balance"), private=True), media=(CHART,)), "Stopped.")
    assert [message.full_text for message in player.messages] == ["Stopped."]


def test_late_progress_does_not_reopen_a_finished_step(player):
    player.play(finished(call()), Progress(call(), 30), "Done.")
    assert "fetch (web)" in player.messages[0].full_text
    assert "·" not in player.messages[0].full_text


def test_only_so_many_files_are_shared(player):
    player.play(finished(call(), media=(CHART,) * (MOST_FILES + 2)))
    assert len(player.thread.files) == MOST_FILES


def test_a_file_that_slack_keeps_failing_is_given_up_and_the_answer_stands(player):
    player.slack.fail("upload", status=500, times=None)
    assert player.play(finished(call(), media=(CHART,)), "A chart.") == ["A chart."]
    assert player.slack.calls_to("files.completeUploadExternal") == []


def test_a_stream_whose_stop_was_refused_is_stopped_again_before_it_is_rewritten(player):
    reply = player.begin("One.", pace=replace(QUICK, gap=600))
    player.slack.fail("chat.stopStream", error="invalid_arguments", times=2)
    assert player.play(" Two.", reply=reply) == ["One. Two."]


def test_the_head_of_a_private_thread_is_not_tried_for_ever(player):
    player.slack.fail("chat.postMessage", status=503, times=20)
    turn = Turn("turn", Request("key", "conversation", player.to.channel, None, 0))
    with pytest.raises(SlackUnavailable):
        Sender(player.client, QUICK).post_once(player.to, turn, "branch", note_card("Here."))


def test_a_reply_that_is_abandoned_between_two_calls_does_not_make_the_second(player):
    reply = player.reply(remember=lambda memo: memo["files"] and reply.abandon())
    reply.show(finished(call(), media=(CHART,)))
    reply.finish()
    assert (player.methods[-1], player.thread.files) == ("upload", [])


def test_recovery_does_not_take_another_apps_message_for_its_own(player):
    player.thread.reply("noted", user=player.slack.add_user("scribe", bot=True))
    assert player.play("Hello.", attempt=2) == ["Hello."]
    assert player.slack.refusals == []


def test_an_answer_whose_stream_slack_never_stops_comes_as_a_new_message(player):
    reply = player.begin("One.", pace=replace(QUICK, gap=600))
    player.slack.fail("chat.stopStream", error="brand_new_error", times=None)
    assert player.play(" Two.", reply=reply, stopped=False) == ["One.", "One. Two."]
