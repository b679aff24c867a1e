"""What the operator's commands do with a personal server."""

import json
import re

import pytest

from collmbo_bot.commands.doctor import _servers
from collmbo_bot.commands.policy import check
from collmbo_bot.commands.tools import list_tools
from collmbo_bot.settings import SetupError
from tests.harness import collmbo


def test_erase_revokes_that_persons_grant_and_no_other(start, broker, tmp_path):
    bot = start(servers := {"algovesta": {"url": broker.url}})
    for person in ("U1", "U2"):
        bot.sign_in(person, broker.auth)
    env = {
        "DATABASE_URL": bot.settings.database_url,
        "SECRET_KEY": "k" * 32,
        "MCP_CONFIG": json.dumps({"mcpServers": servers}),
    }

    done = collmbo("erase", "U1", cwd=tmp_path, env=env)

    assert (done.returncode, done.stderr, "did not confirm" in done.stdout) == (0, "", False)
    assert {each.user: each.revoked for each in broker.auth.consents} == {"U1": True, "U2": False}
    assert [bot.connected(person) for person in ("U1", "U2")] == [False, True]


def test_tools_and_doctor_call_it_personal_and_not_down(start, broker, capsys):
    bot = start({"algovesta": {"url": broker.url}})

    list_tools(bot)

    assert "personal. Each person gets its tools" in " ".join(capsys.readouterr().out.split())
    assert [(each.level, each.text) for each in _servers(bot)] == [
        ("ok", "personal: each person connects their own.")
    ]


def test_policy_check_leaves_a_personal_servers_rules_unchecked_but_still_finds_a_misspelt_server(
    start, broker, capsys
):
    servers = {"algovesta": {"url": broker.url}}
    rules = "rules: [{name: Cap, server: algovesta, tool: place_order, then: deny}, %s]"

    check(start(servers, POLICY=rules % "{name: Ask, tool: algovesta/close_*, then: ask}"), tools=True)

    assert re.findall('Not checked: "(.*)"', capsys.readouterr().out) == ["Ask", "Cap"]
    with pytest.raises(SetupError, match='"Slip" matches no tool'):
        check(start(servers, POLICY=rules % "{name: Slip, server: algovest, then: ask}"), tools=True)
