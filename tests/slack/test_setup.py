import json
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.slack.checks import diagnose
from collmbo_bot.slack.manifest import creation_link, manifest
from tests.fakes.slack import api
from tests.fakes.slack.directory import APP_ID


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("SLACK_BOT_TOKEN", ""),
        ("SLACK_APP_TOKEN", ""),
        ("SLACK_BOT_TOKEN", "xoxb-not-this-one"),
        ("SLACK_APP_TOKEN", "xapp-not-this-one"),
    ],
)
def test_a_missing_or_wrong_token_is_named_in_one_line(slack, start, setting, value):
    with pytest.raises(SetupError, match=rf"^{setting}[^\n]*$") as raised:
        start(**{setting: value})

    assert "not-this-one" not in str(raised.value)
    findings = diagnose(parse_settings(slack.env | {setting: value}))
    assert [each.text for each in findings if each.level != "ok"] == [str(raised.value)]


def test_a_revoked_token_and_an_outage_are_told_apart(slack, start):
    slack.fail("auth.test", error="token_revoked")
    with pytest.raises(SetupError, match=r"SLACK_BOT_TOKEN.*token_revoked"):
        start()

    slack.fail("auth.test", drop=True, times=None)
    with pytest.raises(SetupError, match="cannot reach Slack"):
        start()


def test_a_missing_scope_is_named_with_its_feature_and_the_rest_works(slack, start, caplog):
    slack.scopes -= {"users:read"}
    rig = start()
    slack.mention("hello")

    assert not rig.read().tools_allowed
    [warning] = [each.text for each in diagnose(parse_settings(slack.env)) if each.level == "warning"]
    assert "users:read scope, so nobody gets tools unless ADMIN_USERS or ALLOWED_USERS names them" in warning
    assert [text for name, _, text in caplog.record_tuples if name == "collmbo_bot.slack.bot"] == [warning]


@pytest.mark.parametrize(("app", "level"), [(APP_ID, "ok"), ("A0OTHER", "error")])
def test_tokens_of_two_different_apps_are_noticed(slack, monkeypatch, app, level):
    monkeypatch.setitem(api.METHODS, "bots.info", lambda *_: {"bot": {"app_id": app}})

    assert diagnose(parse_settings(slack.env))[-1].level == level


def test_an_app_made_from_the_link_passes_every_check(slack):
    linked = json.loads(parse_qs(urlsplit(creation_link(manifest())).query)["manifest_json"][0])
    slack.scopes = frozenset(linked["oauth_config"]["scopes"]["bot"])

    assert linked == manifest()
    assert {finding.level for finding in diagnose(parse_settings(slack.env))} == {"ok"}
    assert slack.sockets.opened == 0


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("manifest", {"slack_sdk", "pydantic"}), ("bot", {"litellm", "strands", "sqlalchemy", "mcp"})],
)
def test_importing_loads_nothing_heavy(module, heavy):
    code = f"import sys, collmbo_bot.slack.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not heavy & set(loaded.split())


def test_a_persons_token_is_not_taken_for_the_bots(slack, start, monkeypatch):
    monkeypatch.setattr(slack.bot, "bot_id", None)

    with pytest.raises(SetupError, match="not a bot's token"):
        start()


def test_a_token_that_rotates_is_refused_with_the_reason(slack, start):
    slack.bot_token = "xoxe.xoxb-1-stand-in"
    with pytest.raises(SetupError, match=r"SLACK_BOT_TOKEN.*rotation.*12 hours"):
        start()
