import threading

from collmbo_bot.core.approvals import Approval, Quorum
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.toolbox import ServerStatus, Tool
from collmbo_bot.core.tools import Server, ToolSpec
from collmbo_bot.core.turns import Person
from collmbo_bot.slack.actions.commands import NO_DATABASE
from collmbo_bot.slack.actions.home import UNAVAILABLE
from collmbo_bot.slack.views.approval_cards import approval_card
from collmbo_bot.slack.views.status import STARTING
from tests.fakes.slack import MINIMAL_SCOPES
from tests.slack.test_cards import order

ADMIN = Person("U0ADMIN00", "admin", admin=True)


def revoke_all(controls):
    for grant in controls.grants(ADMIN):
        controls.revoke(ADMIN, grant.id)


def test_the_freeze_works_from_the_home_tab_of_an_app_without_commands_while_it_starts(
    slack, start, controls
):
    slack.scopes = MINIMAL_SCOPES
    start()
    boss = slack.add_user("boss", admin=True)
    home = slack.open_home(boss)
    assert STARTING in home.text
    assert "/collmbo" not in home.text

    home.click("Freeze")
    slack.wait_for(lambda: home.buttons == ["Lift"])
    assert controls.freeze().by == boss.id
    home.click("Lift")
    slack.wait_for(lambda: home.buttons == ["Freeze"])
    assert controls.freeze() is None


def test_a_refusal_on_the_home_tab_opens_a_note(slack, start, controls):
    boss, first = slack.add_user("boss", admin=True), start()
    home = slack.open_home(boss)
    first.bot.close()
    slack.wait_for(lambda: not slack.connections)
    start(ADMIN_USERS=slack.user.id)
    home.click("Freeze")

    assert slack.wait_for_modal().text == "Only an admin may freeze writes."
    assert controls.freeze() is None


def test_a_server_that_is_down_is_shown_with_its_reason(slack, rig):
    rig.statuses = [ServerStatus(Server("broker", "broker-1"), "down", "HTTP 401", ())]

    assert "broker: down, HTTP 401" in slack.open_home().text


def test_hundreds_of_tools_can_be_ticked_and_the_last_grant_revoked(slack, rig, controls, request):
    request.addfinalizer(lambda: revoke_all(controls))
    boss, server = slack.add_user("boss", admin=True), order().server
    tools = [Tool(server, f"tool_{n:03}", ToolSpec("", "", {}), False, destructive=True) for n in range(300)]
    rig.statuses = [ServerStatus(server, "up", "", tuple(tools))]
    rig.turn_service.approvals["id"] = Approval(
        "id", (order(),), (Quorum(admins=True),), 1.8e9, grantable=True
    )
    rig.show(approval_card(rig.turn_service.approvals["id"])).wait_for_card().click("Always allow", user=boss)
    checklist = slack.wait_for_modal()
    names = [tool.name for tool in tools]
    checklist.submit(
        {
            "broker": [],
            "broker, from 281": names[279:289],
            "broker, from 291": names[289:299],
            "broker, from 301": names[299:],
        }
    )
    assert "still waits" in checklist.text
    assert [grant.tool for grant in controls.grants(ADMIN)] == names[279:]

    slack.open_home(boss).click("Next")
    modal = slack.wait_for_modal()
    assert "tool_299" in modal.text
    modal.click("Revoke")
    slack.wait_for(lambda: "tool_299" not in modal.text)
    assert [grant.tool for grant in controls.grants(ADMIN)] == names[279:299]


def test_a_slow_refresh_never_replaces_a_newer_one(slack, rig):
    held, release, home = threading.Event(), threading.Event(), slack.open_home()

    def awaiting(person):
        if not held.is_set():
            held.set()
            release.wait(30)
            return [Approval("id", (order(),), (), 1.8e9)]
        return []

    rig.turn_service.awaiting = awaiting
    slack.open_home(wait=False)
    assert held.wait(30)
    slack.open_home(wait=False)
    slack.wait_until_acknowledged()
    # Someone else's is not held up.
    slack.open_home(slack.add_user("bob"))
    release.set()

    slack.wait_for(lambda: len(slack.calls_to("views.publish")) == 4)
    assert "place_order" not in home.text


def test_a_tab_with_more_than_slack_takes_still_has_the_freeze(slack, rig):
    rig.statuses = [ServerStatus(Server(f"{n}" * 1500, f"{n}"), "up", "", ()) for n in range(10, 110)]

    assert slack.open_home(slack.add_user("boss", admin=True)).buttons == ["Freeze"]


def test_in_a_database_outage_the_tab_and_the_command_say_so(slack, rig, controls, monkeypatch):
    def locked(*_):
        raise StoreError("The database is locked.")

    monkeypatch.setattr(type(controls), "spending", locked)

    assert UNAVAILABLE in slack.open_home().text
    assert slack.command("/collmbo", "usage").wait_for_reply().text == NO_DATABASE


def test_a_grant_whose_tool_has_changed_is_listed_as_lapsed(slack, rig, controls, request):
    request.addfinalizer(lambda: revoke_all(controls))
    server = order().server
    draft, publish = (
        Tool(server, "post", ToolSpec("", text, {}), False) for text in ("Drafts.", "Publishes.")
    )
    controls.grant(ADMIN, {(server, "post"): draft.fingerprint})
    rig.statuses = [ServerStatus(server, "up", "", (publish,))]

    assert "has lapsed, because its server has changed the tool's description" in slack.open_home().text
