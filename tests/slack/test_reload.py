"""Edits to POLICY, CHANNELS and MCP_CONFIG reach the real `collmbo run`, seen from Slack."""

import json
import re
import signal
import threading
from dataclasses import dataclass

import pytest

from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.features.feeds.test_from_slack import WatchedAlgoVesta
from tests.harness import Bot, collmbo

RELOADED, KEPT = "The configuration is reloaded", "The last working version stays"
KEY = "zq8Xk2Vb7Rw4Tn6Ym1"


def cap(dollars):
    return (
        "rules:\n  - {name: Payments, tool: pay, then: allow}\n"
        f"  - name: Cap\n    tool: pay\n    limit:\n      sum: dollars\n      per: week\n      max: {dollars}\n"
    )


def bank():
    server = McpServer(revision=LEGACY)
    server.entered, server.go_on = threading.Event(), threading.Event()
    server.tool(name="key", read_only=True)(lambda: f"It is {KEY}.")

    @server.tool(read_only=False)
    def pay(dollars: int) -> str:
        return "paid"

    @server.tool(read_only=True)
    def audit() -> str:
        server.entered.set()
        assert server.go_on.wait(60)
        return "audited"

    return server


@dataclass
class World:
    slack: FakeSlack
    model: FakeModel
    bank: McpServer
    bot: Bot
    admin: object

    def count(self, text):
        return self.bot.log.count(text)

    def after(self, change, logged=RELOADED):
        before = self.count(logged)
        change()
        self.slack.wait_for(lambda: self.count(logged) > before, what=logged, about=self.bot.lines)

    def save(self, logged=RELOADED, **files):
        """Write the files, and send SIGHUP."""
        for name, content in files.items():
            text = json.dumps({"mcpServers": content}) if name == "servers" else content
            (self.bot.folder / name).write_text(text)
        self.after(lambda: self.bot.process.send_signal(signal.SIGHUP), logged)

    def ask(self, *calls, **place):
        self.model.reset()
        self.model.will(*calls, say("Over."))
        return self.slack.mention("please", **place)

    def result(self, thread):
        """What the model was told of its last call."""
        thread.wait_for_message(lambda message: "Over." in message.text and not message.streaming)
        return "".join(self.model.requests[-1].results[-1:])

    def pay(self, dollars, **place):
        return self.result(self.ask(call("pay-0", dollars=dollars), **place))

    def told(self):
        return self.slack.conversation(self.slack.dm_channel(self.admin)).bot_messages


def variables(folder, bank):
    (folder / "policy").write_text(cap(100))
    (folder / "channels").write_text("{}")
    (folder / "servers").write_text(json.dumps({"mcpServers": {"bank": {"url": bank.url}}}))
    return {"POLICY": "policy", "CHANNELS": "channels", "MCP_CONFIG": "servers"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    with FakeSlack() as slack, FakeModel("openai") as model, bank() as server:
        admin = slack.add_user("boss", admin=True, locale="ja-JP")
        with Bot(folder, slack, model, variables(folder, server)) as bot:
            yield World(slack, model, server, bot.ready(), admin)
            assert slack.refusals == []
            assert [r for r in bot.records if r["level"] == "ERROR" and KEPT not in str(r)] == []


@pytest.fixture
def world(shared):
    shared.save(policy=cap(100), channels="{}", servers={"bank": {"url": shared.bank.url}})
    shared.bank.calls.clear()
    shared.bank.entered.clear()
    shared.bank.go_on.clear()
    return shared


def test_a_lowered_cap_binds_by_itself_and_keeps_its_running_total(world):
    assert world.pay(40) == "paid"
    world.after(lambda: (world.bot.folder / "policy").write_text(cap(50)))
    assert "Cap" in world.pay(20)
    assert world.pay(10) == "paid"


def test_a_waiting_card_meets_the_new_policy(world):
    world.save(policy="rules: []")
    thread = world.ask(call("pay-0", dollars=1))
    card = thread.wait_for_card()
    world.save(policy="rules: [{name: No payments, tool: pay, then: deny}]")
    card.click("Approve")
    assert "No payments" in world.result(thread)
    assert world.bank.calls == []


@pytest.mark.parametrize(
    "rule",
    [
        "{name: Interns, tool: pay, group: interns, then: deny}",
        "{name: Interns, tool: pay, except: {group: staff}, then: deny}",
    ],
)
def test_a_rule_that_names_a_new_group_binds_a_turn_that_began_before_it(world, rule):
    slack = world.slack
    intern, other = slack.add_user("intern"), slack.add_user("other")
    slack.workspace.groups.clear()
    slack.add_group("interns", [intern])
    slack.add_group("staff", [other])
    thread = world.ask(call("audit-0"), call("pay-0", dollars=1), user=intern)
    assert world.bank.entered.wait(30)
    world.save(policy=f"rules: [{{name: Payments, tool: pay, then: allow}}, {rule}]")
    world.bank.go_on.set()
    assert "Interns" in world.result(thread)
    assert "Interns" in world.pay(1, user=intern)
    assert world.pay(1, user=other) == "paid"


def test_a_mistake_changes_nothing_and_the_admin_is_told_its_line_once_in_their_language(world):
    before = len(world.told())
    world.save(KEPT, policy=cap(100).replace("per:", "each:"))
    world.save(KEPT)
    assert "Cap" in world.pay(101)
    world.save(KEPT, policy="")
    world.save(KEPT, policy=cap(100)[:-2])
    world.slack.wait_for(lambda: len(world.told()) >= before + 3)
    assert "Cap" in world.pay(101)
    told = [message.full_text for message in world.told()[before:]]
    assert sorted(text.split(" 行目")[0] for text in told) == [f"POLICY の {n}" for n in (1, 7, 8)]
    assert any('"each" というキーはありません' in text for text in told)
    assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", "".join(told))


def test_a_file_that_ends_at_a_line_is_refused_if_it_shows_that_it_was_cut(world):
    start = cap(100).partition("  - name: Cap")[0]
    world.save(KEPT, policy=f"{'#' * (4095 - len(start))}\n{start}")
    world.save(policy=cap(100) + "...\n")
    world.save(KEPT, policy=start)
    assert "Cap" in world.pay(101)
    world.save(policy=cap(100))


def test_the_admin_is_told_when_the_policy_has_only_lost_its_end(world):
    world.save(policy=cap(100).partition("  - name: Cap")[0])
    world.slack.wait_for(lambda: any("POLICY は 2 行目で終わ" in each.full_text for each in world.told()))


def test_a_mistake_in_the_servers_does_not_hold_up_a_stricter_policy(world):
    (world.bot.folder / "servers").write_text('{"mcpServers": {')
    world.save(KEPT, policy="rules: [{name: No payments, tool: pay, then: deny}]")
    assert "No payments" in world.pay(1)


def test_a_channel_gets_its_new_prompt_model_and_servers(world):
    channel = world.slack.add_channel("legal")
    world.save(channels=f"{channel.id}: {{prompt: You are a lawyer., model: openai/gpt-4.1, servers: []}}")
    world.result(world.ask(channel=channel))
    (request,) = world.model.requests
    assert (request.body["model"], "pay-0" in request.tools) == ("gpt-4.1", False)
    assert "You are a lawyer." in json.dumps(request.body)


def test_an_unchanged_server_keeps_its_connection_and_a_new_ones_key_is_masked(world):
    assert KEY in world.result(world.ask(call("key-0")))
    world.bank.requests.clear()
    with bank() as new:
        added = {"url": new.url, "headers": {"Authorization": f"Bearer {KEY}"}}
        world.save(servers={"new": added, "bank": {"url": world.bank.url}})
        assert world.result(world.ask(call("key-0"))) == "It is [secret]."
        assert world.result(world.ask(call("key-1"))) == "It is [secret]."
        assert [len(new.calls), len(world.bank.calls)] == [1, 2]
    assert "initialize" not in [method for method, *_ in world.bank.requests]


@pytest.mark.parametrize("change", ["changed", "removed"])
def test_a_call_in_flight_finishes_on_a_server_that_is(world, change):
    thread = world.ask(call("audit-0"))
    assert world.bank.entered.wait(30)
    changed = {"url": world.bank.url, "headers": {"X-Desk": "two"}}
    world.save(servers={"bank": changed if change == "changed" else changed | {"disabled": True}})
    world.bank.go_on.set()
    assert world.result(thread) == "audited"
    if change == "changed":
        world.result(world.ask(call("key-0")))
        assert [headers for method, headers, _ in world.bank.requests if method == "tools/call"][-1]["X-Desk"]
    else:
        assert "audit-0" not in world.model.requests[-1].tools


def test_a_personal_server_and_its_feed_can_be_added_and_removed(world):
    slack, user = world.slack, world.slack.add_user("trader")

    def posts():
        return "".join(post.full_text for post in slack.conversation(slack.dm_channel(user)).bot_messages)

    with WatchedAlgoVesta() as broker:
        account = broker.open_account()
        mine = {"url": broker.link("${user:KEY}"), "events": broker.link("${user:KEY}", "events")}
        mine["userValues"] = {"KEY": "Your key"}
        world.save(servers={"mine": mine})
        slack.open_home(user).click("Connect")
        modal = slack.wait_for_modal()
        slack.wait_for(lambda: modal.labels)
        assert modal.submit({modal.labels[0]: broker.issue(account)}) == {}
        slack.wait_for(lambda: "Disconnect" in slack.homes[user.id].buttons)
        thread = world.ask(call("follow_feed", server="mine"), user=user)
        thread.wait_for_card().click("Approve")
        world.result(thread)
        slack.wait_for(lambda: broker.listeners)
        account.emit("fill", order=1)
        slack.wait_for(lambda: "order: 1" in posts())

        world.save(servers={"bank": {"url": world.bank.url}})
        assert "Disconnect" not in slack.open_home(user).buttons
        slack.wait_for(lambda: "no longer has a feed" in posts())


@pytest.mark.slow
def test_two_processes_leave_one_receipt_and_one_notice_and_a_change_while_down_counts(tmp_path, postgres):
    with FakeSlack() as slack, FakeModel("openai") as model, bank() as server:
        admin = slack.add_user("boss")
        store = {"DATABASE_URL": postgres.new_database(), "SECRET_KEY": KEY * 3, "ADMIN_USERS": admin.id}
        settings = variables(tmp_path, server) | store

        def changes():
            lines = collmbo("receipts", "export", cwd=tmp_path, env=settings).stdout.splitlines()[:-1]
            return [json.loads(json.loads(line)["parts"][1]["arguments"]) for line in lines]

        with Bot(tmp_path, slack, model, settings) as one, Bot(tmp_path, slack, model, settings) as two:
            worlds = [World(slack, model, server, bot.ready(), admin) for bot in (one, two)]
            for text, logged in ((cap(50), RELOADED), ("rules: [", KEPT)):
                (tmp_path / "policy").write_text(text)
                for each in worlds:
                    each.save(logged)
            slack.wait_for(worlds[0].told)
            assert len(changes()) == 1
            assert [one.stop(), two.stop()] == [0, 0]
            assert len(worlds[0].told()) == 1
            (tmp_path / "policy").write_text(cap(100))
            one.start().ready()
            lowered, raised = slack.wait_for(lambda: len(found := changes()) > 1 and found)
        assert (lowered["from"], lowered["to"]) == (raised["to"], raised["from"])
        assert collmbo("receipts", "verify", cwd=tmp_path, env=settings).returncode == 0
