"""What happened and what it cost, as the asker, an admin and the operator see it."""

import json
import sys
import threading
from datetime import date
from unittest import mock

import pytest
from typer.testing import CliRunner

from collmbo_bot.app import App
from collmbo_bot.cli import cli
from collmbo_bot.features.activity.views import usage_form
from collmbo_bot.store.retention import expire
from collmbo_bot.store.usage import Totals
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, fail, hold, say, wire
from tests.fakes.slack.interactions import Card
from tests.harness import running_bot


def broken():
    raise ValueError("out of order")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_bot(request, tmp_path_factory):
    shop, settings = McpServer(), {"SECRET_KEY": "k" * 32}
    shop.tool(lambda item: f"{item} costs 3\x1b[2J", name="price", read_only=True)
    shop.tool(lambda item: f"bought {item}", name="buy")
    shop.tool(broken, name="broken", read_only=True)
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with shop, running_bot(tmp_path_factory.mktemp("bot"), settings, servers={"shop": shop}) as bot:
        yield bot


@pytest.fixture
def bot(shared_bot):
    yield shared_bot
    shared_bot.wait_until_idle()
    shared_bot.slack.mend()
    for modal in shared_bot.slack.modals:
        modal.close()


def run(*arguments, code=0):
    """Run the command in this process, whose environment is the bot's. The log stays the bot's too."""
    with mock.patch.object(App, "log"), CliRunner().isolation() as (_, _, output):
        with pytest.raises(SystemExit) as ended:
            cli(list(arguments))
        if is_error := isinstance(ended.value.code, str):
            print(ended.value.code)
        sys.stdout.flush()
        printed = output.getvalue().decode()
    assert (1 if is_error else ended.value.code) == code, printed
    return printed


def listed(*options):
    return json.loads(run("turns", "list", "--json", *options))


def shown(user):
    return run("turns", "show", listed("--person", user.id)[0]["id"])


def usage(by, *options):
    return {row.pop(by): row for row in json.loads(run("usage", "--by", by, "--json", *options))}


def choose_details(bot, exchange, user):
    fields = {
        "channel": {"id": exchange.thread.channel.id},
        "message": exchange.thread.bot_messages[-1].wire(),
    }
    with bot.slack.changing():
        bot.slack.interactions.send("message_action", user, callback_id="details", **fields)


def rate(bot, exchange, user, label):
    Card(exchange.thread.bot_messages[-1], user).click(label)
    return bot.slack.wait_for_modal()


def test_a_turn_shows_its_prompt_calls_results_verdicts_and_cost(bot):
    ann, team = bot.newcomer()
    first = bot.ask("Hello there.", user=ann, channel=team, answer="Good morning.").finish()
    steps = call("price-0", item="tea"), call("broken-0"), call("buy-0", item="tea")
    bot.ask(
        f"Buy tea with {bot.slack.bot_token}", *steps, thread=first.thread, user=ann, answer="Bought."
    ).approve()

    row, text = listed("--person", ann.id)[0], shown(ann)

    assert (row["rounds"], row["calls"], row["failed_calls"]) == (4, 3, 1)
    assert (row["input_tokens"], row["output_tokens"]) == (4 * wire.INPUT_TOKENS, 4 * wire.OUTPUT_TOKENS)
    assert row["dollars"] > 0
    for typed in (team.id, f"<#{team.id}|team>"):
        assert row["id"] in run("turns", "list", "--channel", typed)
    for expected in (
        *("Answer the last message", "Hello there.", "Good morning.", "Buy tea with [secret]", "Bought."),
        *(
            'Call: shop/price\n    {"item": "tea"}\nVerdict: allowed without asking\nResult: ok, ',
            r"costs 3\u001b[2J",
        ),
        *("Result: failed", f"Verdict: asked, and approved\n    Decided by {ann.name}", "receipt "),
    ):
        assert expected in text
    assert "\x1b" not in text
    assert "not stored" not in text
    copies = [
        each for (each,) in bot.sql("SELECT CAST(text AS TEXT) FROM prompt_texts WHERE person = ?", ann.id)
    ]
    assert len(copies) == 2
    assert bot.slack.bot_token not in "".join(copies)


def test_the_shown_prompt_is_whole_and_loses_a_note_or_a_file_that_goes(bot):
    (ann, team), (ben, _) = bot.newcomer(), bot.newcomer()
    bot.ask("Remember plugh", call("remember", text="plugh"), user=ben, channel=team).finish()
    thread = bot.ask("Hello.", call("broken-0"), user=ann, channel=team).finish().thread
    exchange = bot.ask("Read it.", files={"a.txt": b"It says xyzzy."}, thread=thread, user=ann).finish()
    request = bot.model.requests[-1]

    whole, sent = shown(ann), "\n".join([request.system, *(each.text for each in request.messages)])
    assert "plugh" in sent
    assert "xyzzy" in sent
    assert [line for line in sent.splitlines() if line not in whole] == []
    assert '"properties": {"item": ' in whole
    assert "plugh" not in str(bot.sql("SELECT text FROM prompt_texts WHERE post IS NULL"))

    exchange.message.delete()
    bot.wait_until_idle()
    run("erase", ben.id)

    assert not [word for word in ("xyzzy", "plugh", ben.id) if word in shown(ann)]
    assert "edited or deleted since" in shown(ann)


@pytest.mark.parametrize(
    "change", [lambda message: message.edit("Never mind."), lambda message: message.delete()]
)
def test_an_edit_or_a_deletion_removes_the_stored_words(bot, change):
    ann, team = bot.newcomer()
    thread = bot.ask("Hello.", user=ann, channel=team).finish().thread
    exchange = bot.ask("My salary is xyzzy.", thread=thread, user=ann, answer="Noted.").finish()
    assert "xyzzy" in shown(ann)

    change(exchange.message)
    bot.wait_until_idle()

    assert "xyzzy" not in shown(ann)
    assert "Hello." in shown(ann)


def test_a_message_that_is_deleted_while_the_model_reads_it_is_never_stored(bot):
    ann, team = bot.newcomer()
    thread = bot.ask("Hello.", user=ann, channel=team).finish().thread
    deleted = threading.Event()
    bot.model.reset()
    bot.model.will(hold(deleted, say("Noted.")))
    message = thread.reply("My salary is xyzzy.", mention=True, user=ann)
    assert "xyzzy" in bot.model.wait_for_requests(1)[0].text
    # The model may be asked before the thread is read, and a message that is gone by then gets no answer.
    bot.slack.wait_for(
        lambda: any(read.args["ts"] == thread.ts for read in bot.slack.calls_to("conversations.replies"))
    )

    message.delete()
    bot.slack.wait_for(
        lambda: bot.sql("SELECT 1 FROM prompt_texts WHERE text IS NULL AND post LIKE ?", f"{team.id}%")
    )
    deleted.set()
    thread.wait_for_message(lambda message: "Noted." in message.text)
    bot.wait_until_idle()

    assert "Noted." in shown(ann)
    assert "xyzzy" not in shown(ann)


def test_only_the_asker_opens_an_answer_in_slack(bot):
    (ann, team), (admin, _) = bot.newcomer(), bot.newcomer(admin=True)
    exchange = bot.ask("What does tea cost?", call("price-0", item="tea"), user=ann, channel=team).finish()

    choose_details(bot, exchange, ann)
    assert "tea costs 3" in bot.slack.wait_for_modal().text
    bot.slack.open_home(ann).click("Details of 1")
    assert "What does tea cost?" in bot.slack.wait_for_modal().text
    choose_details(bot, exchange, admin)
    assert "Only the person who asked" in exchange.thread.wait_for_ephemeral().text
    assert "Details of 1" not in bot.slack.open_home(admin).buttons


@pytest.mark.parametrize("streamed", [True, False])
def test_a_rating_and_its_comment_reach_the_list_and_the_totals(bot, streamed, monkeypatch):
    monkeypatch.setattr(bot.slack, "streaming", streamed)
    ann, team = bot.newcomer()
    release = threading.Event()
    exchange = bot.ask("Tea?", call("price-0", item="tea"), user=ann, channel=team, release=release)
    if streamed:
        # An answer that is whole before any of it shows is posted.
        bot.slack.wait_for(lambda: exchange.thread.bot_messages)
    release.set()
    exchange.finish()
    assert [each.streamed for each in exchange.thread.bot_messages] == [streamed]

    assert "Details" in rate(bot, exchange, ann, "Good answer").buttons
    assert rate(bot, exchange, ann, "Bad answer").submit({"Comment": "Wrong\x1b[0m tea"}) == {}

    (row,) = listed("--feedback", "bad", "--person", ann.id)
    assert row["feedback"] == [{"person": ann.id, "rating": "bad", "comment": "Wrong\x1b[0m tea"}]
    assert r"bad: Wrong\u001b[0m tea" in run("turns", "list")
    assert listed("--feedback", "good", "--person", ann.id) == []
    assert (usage("person")[ann.id]["good"], usage("person")[ann.id]["bad"]) == (0, 1)


def test_a_turn_that_fails_and_is_retried_counts_once(bot):
    ann, team = bot.newcomer()
    bot.model.reset()
    bot.model.will(fail(401), say("Done."))
    thread = bot.slack.mention("Hello.", user=ann, channel=team)
    card = thread.wait_for_card()
    assert usage("person")[ann.id]["turns"] == 1

    card.click("Retry")
    thread.wait_for_message(lambda message: "Done." in message.text)
    bot.wait_until_idle()

    assert (usage("person")[ann.id]["turns"], usage("person")[ann.id]["input_tokens"]) == (
        1,
        wire.INPUT_TOKENS,
    )


def test_an_admin_breaks_usage_down_over_any_dates_and_nobody_else_can(bot):
    (ann, _), (admin, _) = bot.newcomer(), bot.newcomer(admin=True)
    exchange = bot.dm("Tea?", call("broken-0"), user=ann).finish()

    assert "Everyone's usage" not in bot.slack.open_home(ann).text
    bot.slack.open_home(admin).click("Choose dates")
    modal = bot.slack.wait_for_modal()
    bot.slack.wait_for(lambda: "Total" in modal.text)
    assert modal.submit({"Breakdown": "By channel"}) == {}
    assert "Direct messages" in modal.text
    assert exchange.thread.channel.id not in json.dumps(modal.view) + run("usage", "--by", "channel")
    assert modal.submit({"First day": "2020-01-02", "Last day": "2020-01-01"}).keys() == {"Last day"}
    assert modal.submit({"First day": "2020-01-01", "Last day": "2020-01-01"}) == {}
    assert "Turns: 0." in modal.text


def test_an_admin_is_not_told_that_the_terminals_usage_is_theirs():
    form = json.dumps(usage_form("person", date.min, date.max, {"you": Totals(turns=1)}))

    assert '"terminal"' in form
    assert '"you"' not in form


def test_bad_options_are_explained(bot):
    assert "No turn has the id" in run("turns", "show", "nothing", code=1)
    for name in ("#general", "general"):
        assert "not a Slack channel id" in run("turns", "list", "--channel", name, code=1)
    assert "--since: give a date" in run("usage", "--since", "Monday", code=1)
    assert "after --until" in run("usage", "--since", "2027-02-01", "--until", "2027-01-01", code=1)


def test_the_totals_outlast_erasure_and_retention(bot):
    (ann, team), (ben, _) = bot.newcomer(), bot.newcomer()
    hers = bot.ask("I am xyzzy.", call("broken-0"), user=ann, channel=team, answer="Hello, plugh.").finish()
    his = bot.ask("Who?", thread=hers.thread, user=ben).finish()
    rate(bot, his, ann, "Good answer").submit({"Comment": "xyzzy"})
    before = {by: usage(by) for by in ("channel", "model", "tool", "day")}
    assert before["tool"]["shop/broken"]["failed_calls"] >= 1
    assert len({sum(row["input_tokens"] for row in rows.values()) for rows in before.values()}) == 1
    assert "plugh" in shown(ben)
    erased_earlier = usage("person").get("(erased)", {"turns": 0})["turns"]

    run("erase", ann.id)

    assert not [
        word for word in ("xyzzy", "plugh", ann.id) if word in shown(ben) + run("usage", "--by", "person")
    ]
    assert usage("person")["(erased)"]["turns"] == erased_earlier + 1
    expire(bot.app.database, -1)
    assert listed() == bot.sql("SELECT * FROM prompt_texts") == []
    for by, rows in before.items():
        assert usage(by) == {name: pytest.approx(row) for name, row in rows.items()}
