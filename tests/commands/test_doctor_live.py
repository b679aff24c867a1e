"""`collmbo doctor --live` says what held in a workspace, and leaves nothing behind."""

import re

import pytest

from collmbo_bot.app import App
from collmbo_bot.commands.doctor import examine
from collmbo_bot.features.memory import MemoryFeature
from collmbo_bot.features.memory import views as note_views
from collmbo_bot.settings import parse_settings
from collmbo_bot.slack.live import checks, samples
from collmbo_bot.slack.live.checks import check_live
from tests.fakes.models import FakeModel, call, fail, say
from tests.fakes.slack import MINIMAL_SCOPES, FakeSlack
from tests.fakes.slack.messages import File, Message
from tests.harness import collmbo, environment


@pytest.fixture
def slack():
    with FakeSlack() as slack:
        yield slack


def faults(slack, channel=None):
    findings = check_live(parse_settings(slack.env), (channel or slack.channel).id)
    return {each.subject: each.text for each in findings if each.level != "ok"}


def left_behind(slack):
    return [each for each in slack.channel.messages.values() if each.from_bot or not each.user] + slack.files


def repeat_the_result(request):
    return say(re.findall(r"PARCEL-\d+", str(request.body))[-1])


def test_a_sound_workspace_and_model_pass_and_nothing_is_left_or_revealed(slack, tmp_path):
    with FakeModel("openai") as model:
        model.will(say("Hi"), call("track_order", order=1250))
        model.respond_with(repeat_the_result)
        link = f"https://example.slack.com/archives/{slack.channel.id}"

        done = collmbo("doctor", "--live", link, cwd=tmp_path, env=environment(slack, model))

    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    held = re.findall(r"^ok +Live ([\w-]+)", done.stdout, re.MULTILINE)
    assert set(held) == {
        "channel",
        "post",
        "status",
        "stream",
        "edit",
        "card",
        "file",
        "clean-up",
        "view",
        "tool",
    }
    validated = set(re.findall(r"^ok +Live (\w+ \(.+\)): Slack finds it valid", done.stdout, re.MULTILINE))
    lists = ("schedules", "feeds", "triggers")
    assert validated >= {
        "card (feedback buttons)",
        *(f"card ({name}{reader})" for name in lists for reader in ("", " for an admin")),
        *(f"view ({name})" for name in ("feedback form", "details", "usage", "notes", "note editor", "code")),
        *(f"view ({name} on the Home tab)" for name in (*lists, "notes", "answers and usage")),
    }
    assert "Versions: collmbo " in done.stdout
    assert (left_behind(slack), slack.refusals) == ([], [])
    assert slack.bot_token not in done.stdout


@pytest.mark.parametrize(
    ("method", "subjects"),
    [
        ("chat.startStream", ["stream"]),
        ("chat.appendStream", ["stream"]),
        ("chat.stopStream", ["stream"]),
        ("chat.update", ["edit"]),
        ("files.completeUploadExternal", ["file collmbo-doctor.csv"]),
        ("conversations.replies", ["stream"]),
        ("blocks.validate", ["card (approval)"]),
    ],
)
def test_a_refusal_is_named_and_the_rest_is_still_checked_and_cleaned_up(slack, method, subjects):
    slack.fail(method, error="restricted_action")

    assert faults(slack) == {
        f"Live {each}": f"Slack refused {method} (restricted_action)." for each in subjects
    }
    assert left_behind(slack) == []


def test_a_card_that_slack_finds_invalid_is_named_with_the_field_at_fault(slack, monkeypatch):
    monkeypatch.setattr(samples.cards, "share_card", lambda _: samples.cards.Card("", [{"type": "hologram"}]))

    ((subject, text),) = faults(slack).items()

    assert subject == "Live card (share)"
    assert "unsupported type: hologram" in text


def test_a_feature_view_that_slack_finds_invalid_is_named(slack, monkeypatch):
    monkeypatch.setattr(note_views, "paragraph", lambda _: {"type": "hologram"})

    findings = check_live(parse_settings(slack.env), slack.channel.id, [MemoryFeature.slack_samples])

    failed = {each.subject: each.text for each in findings if each.level != "ok"}
    assert set(failed) == {"Live view (notes)", "Live view (notes on the Home tab)"}
    assert all("unsupported type: hologram" in text for text in failed.values())


def test_a_channel_without_the_bot_gets_advice_and_no_post(slack):
    channel = slack.add_channel("elsewhere", member=False)

    assert "Invite the bot" in faults(slack, channel)["Live channel"]
    assert channel.messages == {}


def test_a_missing_scope_is_named(slack):
    slack.scopes -= {"files:read"}

    assert "files:read" in faults(slack)["Live file collmbo-doctor.pdf"]


def test_an_app_that_cannot_list_members_streams_to_someone_who_wrote(slack):
    slack.scopes = MINIMAL_SCOPES
    assert faults(slack)["Live stream"].startswith("Not checked.")

    slack.post("hello")
    assert faults(slack) == {}


@pytest.mark.parametrize(
    ("field", "subject", "named"),
    [
        ("blocks", "edit", "りんご"),
        ("blocks", "stream", "Still open"),
        ("metadata", "edit", "tag"),
        ("streaming_state", "stream", "streaming_state"),
    ],
)
def test_a_message_that_reads_back_differently_is_reported(slack, monkeypatch, field, subject, named):
    wire = Message.wire
    monkeypatch.setattr(Message, "wire", lambda *each: {k: v for k, v in wire(*each).items() if k != field})

    assert named in faults(slack)[f"Live {subject}"]


def test_a_file_that_never_shows_or_comes_back_changed_is_reported(slack, monkeypatch):
    other, wire = slack.post("", files={"other.txt": b"other"}).root.files[0], File.wire
    monkeypatch.setattr(File, "wire", lambda file: wire(file) | {"url_private_download": other.url})
    assert "5 other bytes" in faults(slack)["Live file collmbo-doctor.csv"]

    monkeypatch.setattr(checks, "SHARING_SECONDS", 0)
    monkeypatch.setattr(File, "wire", lambda file: {"mode": "tombstone"})
    assert "did not show" in faults(slack)["Live file collmbo-doctor.csv"]


def test_what_could_not_be_deleted_is_reported(slack):
    slack.fail("files.delete", error="cant_delete_file")

    assert faults(slack)["Live clean-up"].startswith("Delete 1 of")


def test_a_thread_that_cannot_be_read_is_not_reported_as_cleaned_up(slack):
    slack.fail("conversations.replies", error="restricted_action", times=None)

    assert "by hand" in faults(slack)["Live clean-up"]
    assert left_behind(slack)


def test_it_cleans_up_when_it_is_interrupted(slack):
    findings = check_live(parse_settings(slack.env), slack.channel.id)
    next(each for each in findings if each.subject == "Live post")
    assert left_behind(slack)

    findings.close()

    assert left_behind(slack) == []


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([say("It is on its way.")], "did not call"),
        ([call("track_order", order=7)], '{"order": 7}'),
        ([call("track_order", order=1250), say("No idea.")], "does not use the result"),
        (
            [call("track_order", order=1250), fail(400, "no signature for xoxb-stand-in")],
            "result was sent back",
        ),
    ],
)
def test_a_model_that_fails_the_tool_call_and_a_channel_name_are_both_named(
    slack, tmp_path, capsys, monkeypatch, steps, named
):
    with FakeModel("openai") as model:
        model.will(say("Hi"), *steps)
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        variables = environment(slack, model, DATABASE_URL=f"sqlite:///{tmp_path}/bot.db")
        with App(parse_settings(variables)) as app:
            assert not examine(app, "#general")

    printed = capsys.readouterr().out
    channel, tool = (line for line in printed.splitlines() if line.startswith("error"))
    assert "C012AB3CD" in channel
    assert named in tool
    assert slack.bot_token not in printed
