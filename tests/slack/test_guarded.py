"""Grants, the freeze, approvers, user groups and budgets, from Slack through the real `collmbo run`."""

import json
from types import SimpleNamespace

import pytest

from collmbo_bot.core.controls import THREAD_GRANT_HOURS
from collmbo_bot.slack.actions.grants import NONE
from collmbo_bot.slack.actions.votes import ALLOWED_HERE, NOT_ENTITLED
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.interactions import Card
from tests.harness import Bot

NO_GRANTS = ["Approve", "Deny", "Edit", "Deny with reason", "Read in full"]

POLICY = """
rules:
  - {{name: Big bookings, tool: book, when: {{seats: {{minimum: 10}}}}, then: ask}}
  - {{name: No interns, tool: book, group: interns, then: deny}}
  - {{name: Not the auditor, tool: book, person: {auditor}, then: deny}}
  - {{name: Four eyes, tool: wire, then: ask, approvers: {{group: risk, count: 2, asker: false}}}}
budgets: {{per_person: {{tokens: 4800, dollars: 5}}, total: {{tokens: 9000000}}}}
"""


def travel_server():
    server = McpServer()
    server.tool(name="quote", read_only=True)(lambda: "12 dollars")

    def write(seats: int = 1) -> str:
        return "done"

    for name in ("book", "cancel", "wire"):
        server.tool(name=name, read_only=False)(write)
    return server


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with FakeSlack() as slack, FakeModel("openai") as model, travel_server() as server:
        people = {name: slack.add_user(name) for name in ("bob", "carol", "intern", "auditor")}
        people["boss"] = slack.add_user("boss", admin=True)
        slack.add_group("Interns", [people["intern"]])
        slack.add_group("risk", [slack.user, people["bob"], people["carol"]])
        variables = {
            "POLICY": POLICY.format(auditor=people["auditor"].id),
            "MCP_CONFIG": json.dumps({"mcpServers": {"travel": {"url": server.url}}}),
        }
        with Bot(tmp_path_factory.mktemp("bot"), slack, model, **variables) as bot:
            bot.ready().wait_for_log("is up")
            yield SimpleNamespace(slack=slack, model=model, server=server, bot=bot, **people)
            assert (slack.refusals, [r for r in bot.records if r["level"] == "ERROR"]) == ([], [])


@pytest.fixture
def world(shared):
    shared.model.reset()
    shared.server.calls.clear()
    yield shared
    shared.bot.wait_until_idle()


def ask(world, tool, *, user=None, thread=None, **arguments):
    world.model.will(call(f"{tool}-0", **arguments), say(f"Over {len(world.model.requests)}."))
    world.last_word = f"Over {len(world.model.requests)}."
    if thread is None:
        return world.slack.mention("please", user=user)
    thread.reply(f"again, please: {' '.join(map(str, arguments.values()))}", user=user, mention=True)
    return thread


def ended(world, thread):
    """All that the thread shows once the last request has been answered."""
    thread.wait_for_message(lambda message: world.last_word in message.text and not message.streaming)
    return "\n".join(message.full_text for message in thread.bot_messages)


def denied(world, thread):
    card = thread.wait_for_card()
    card.click("Deny")
    ended(world, thread)
    return card


def sent(world):
    return [each.tool for each in world.server.calls]


def command(world, text, user=None):
    return world.slack.command("/collmbo", text, user=user).wait_for_reply()


def controls(home):
    """Return the Home tab's buttons, without those that only open a report."""
    return [label for label in home.buttons if not label.startswith(("Details", "Choose dates"))]


def test_allow_in_this_thread_holds_for_that_person_there_never_over_a_rule_and_until_revoked(world):
    slack = world.slack
    thread = ask(world, "book", seats=1)
    card = thread.wait_for_card()
    assert f"for {THREAD_GRANT_HOURS} hours" in card.text
    card.click("Allow in this thread", user=world.bob)
    assert thread.wait_for_ephemeral().text == NOT_ENTITLED
    assert command(world, "grants", world.boss).text == NONE

    card.click("Allow in this thread")
    assert thread.wait_for_ephemeral().text == ALLOWED_HERE
    ended(world, thread)
    ended(world, ask(world, "book", thread=thread, user=slack.user, seats=2))
    assert sent(world) == ["book", "book"]

    ruled = denied(world, ask(world, "book", thread=thread, user=slack.user, seats=10))
    assert ruled.buttons == NO_GRANTS
    denied(world, ask(world, "book", thread=thread, user=world.bob, seats=1))
    denied(world, ask(world, "book", seats=1))

    listing = command(world, "grants")
    assert "travel / book" in listing.text
    Card(listing, slack.user).click("Revoke")
    slack.wait_for(lambda: listing.text == NONE)
    denied(world, ask(world, "book", thread=thread, user=slack.user, seats=1))
    assert sent(world) == ["book", "book"]


def test_always_allow_is_for_admins_covers_the_ticked_tools_and_is_revoked_on_the_home_tab(world):
    slack = world.slack
    thread = ask(world, "book", user=world.boss, seats=1)
    card = thread.wait_for_card()
    card.click("Always allow", user=world.bob)
    told = thread.wait_for_ephemeral()
    assert (told.text, told.only_for) == ("Only an admin may always allow a tool.", world.bob)

    card.click("Always allow")
    modal = slack.wait_for_modal()
    boxes = modal.blocks[1]["element"]
    assert [option["text"]["text"] for option in boxes["options"]] == ["book", "cancel", "wire"]
    assert boxes["initial_options"] == boxes["options"][:1]
    modal.submit({"travel": ["book", "wire"]})
    assert "The card is approved." in modal.text
    ended(world, thread)
    ended(world, ask(world, "book", seats=1))
    denied(world, ask(world, "cancel"))
    denied(world, ask(world, "wire"))
    assert "No interns" in ended(world, ask(world, "book", user=world.intern, seats=1))
    assert controls(slack.open_home(world.bob)) == []

    home = slack.open_home(world.boss)
    home.click("Revoke")
    slack.wait_for(lambda: controls(home) == ["Freeze", "Revoke"])
    home.click("Revoke")
    slack.wait_for(lambda: NONE in home.text)
    denied(world, ask(world, "book", seats=1))
    assert sent(world) == ["book", "book"]


def test_always_allowing_does_not_approve_another_persons_card(world):
    thread = ask(world, "cancel")
    card = thread.wait_for_card()
    card.click("Always allow", user=world.boss)
    modal = world.slack.wait_for_modal()
    modal.submit()
    assert "still waits" in modal.text

    card.click("Deny")
    ended(world, thread)
    listing = command(world, "grants", world.boss)
    Card(listing, world.boss).click("Revoke")
    world.slack.wait_for(lambda: listing.text == NONE)
    assert sent(world) == []


def test_a_freeze_stops_a_card_that_was_already_waiting_and_only_an_admin_lifts_it(world):
    thread = ask(world, "book", seats=1)
    card = thread.wait_for_card()
    assert command(world, "freeze").text == "Only an admin may freeze writes."
    assert "All writes are frozen" in command(world, "freeze", world.boss).text

    card.click("Approve")
    assert "frozen" in ended(world, thread)
    ended(world, ask(world, "quote"))
    assert command(world, "unfreeze").text == "Only an admin may lift a freeze."
    assert "Frozen by" in world.slack.open_home().text
    assert sent(world) == ["quote"]

    home = world.slack.open_home(world.boss)
    home.click("Lift")
    world.slack.wait_for(lambda: controls(home) == ["Freeze"])
    thread = ask(world, "book", seats=1)
    thread.wait_for_card().click("Approve")
    ended(world, thread)
    assert sent(world) == ["quote", "book"]


def test_two_members_of_a_group_must_approve_and_the_asker_is_not_one_of_them(world):
    thread = ask(world, "wire")
    card = thread.wait_for_card()
    assert "2 of these must approve: members of risk, but not " in card.text
    for outsider in (world.slack.user, world.boss):
        card.click("Approve", user=outsider)
        assert thread.wait_for_ephemeral().text == NOT_ENTITLED

    card.click("Approve", user=world.bob)
    world.slack.wait_for(lambda: "(1 so far)" in card.message.full_text)
    assert sent(world) == []
    card.click("Approve", user=world.carol)
    ended(world, thread)
    world.slack.wait_for(lambda: "Approved by bob, carol" in card.message.full_text)
    assert sent(world) == ["wire"]


def test_a_rule_that_names_a_person_refuses_them(world):
    assert "Not the auditor" in ended(world, ask(world, "book", user=world.auditor, seats=1))
    assert sent(world) == []


def test_usage_shows_against_the_budget_and_a_spent_budget_stops_that_person_only(world):
    spender = world.slack.add_user("spender")
    assert "You: 0 of 4,800 tokens, $0.00 of $5.00" in command(world, "usage", spender).text
    # The stand-in reports 120 tokens for each round.
    for _ in range(4):
        world.model.will(*[call("quote-0")] * 9, say("Fine."))
        world.slack.mention("compare", user=spender).wait_for_message(
            lambda m: "Fine." in m.text and not m.streaming
        )

    assert (
        "Your daily budget of 4,800 tokens is used up"
        in world.slack.mention("more", user=spender).wait_for_answer()
    )
    world.model.will(say("Fine."))
    assert world.slack.mention("hello", user=world.bob).wait_for_answer() == "Fine."
    mine = command(world, "usage", spender).text
    assert "You: 4,800 of 4,800 tokens" in mine
    assert "Everyone" not in mine
    home = world.slack.open_home(world.boss).text
    assert "of 9,000,000 tokens" in home
    assert "travel: up, 4 tools" in home
