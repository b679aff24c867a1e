import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.surface import Declined
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.slack.people import groups
from collmbo_bot.slack.people.allow_lists import AllowLists


def allow_lists(**variables):
    return AllowLists.of(parse_settings(variables))


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("ALLOWED_USERS", "member"),
        ("ALLOWED_USERS", "supervisors"),
        ("ALLOWED_USERS", "alice@example.com"),
        ("ALLOWED_USERS", "C012AB3CD"),
        ("ALLOWED_CHANNELS", "#general"),
        ("ALLOWED_CHANNELS", "U012AB3CD"),
    ],
)
def test_an_entry_that_is_not_understood_stops_start_up(start, setting, value):
    with pytest.raises(SetupError, match=f'^{setting}: "{value}" is not understood. Use '):
        start(**{setting: value})


def test_letter_case_and_width_do_not_matter():
    typed = allow_lists(ALLOWED_USERS="Ｍｅｍｂｅｒｓ，u012ab3cd、＠Traders", ALLOWED_CHANNELS="DM|c012ab3cd")

    assert typed == AllowLists({"members", "U012AB3CD", "@traders"}, {"dm", "C012AB3CD"})


@given(st.text(alphabet="US0ab@, ＠ß<", max_size=24))
def test_any_list_is_refused_or_reads_the_same_when_written_out_again(text):
    try:
        read = allow_lists(ALLOWED_USERS=text)
    except SetupError:
        return
    assert allow_lists(ALLOWED_USERS=",".join(read.users)) == read


@pytest.mark.parametrize(
    ("listed", "admitted"),
    [
        ("members guests", {"member", "guest", "app"}),
        ("external", {"external"}),
        ("guests apps", {"guest", "app"}),
    ],
)
def test_kinds_of_people_can_be_let_in_and_kept_out(slack, start, listed, admitted):
    rig, answered = start(ALLOWED_USERS=listed), set()
    for kind in ("member", "guest", "external", "app"):
        traits = {"guest": kind == "guest", "external": kind == "external", "bot": kind == "app"}
        slack.mention("hello", user=slack.add_user(kind, **traits))
        answered |= set() if isinstance(rig.read(), Declined) else {kind}

    assert answered == admitted


def test_internal_means_no_shared_channel_and_no_dm(slack, start):
    rig = start(ALLOWED_CHANNELS="internal")
    slack.mention("hello")
    assert rig.read().tools_allowed

    slack.mention("hello", channel=slack.add_channel("partners", shared=True))
    slack.dm("hello")
    assert [type(rig.read()), type(rig.read())] == [Declined, Declined]


def test_groups_are_not_read_unless_one_is_named(slack, rig):
    slack.add_group("traders", [slack.user])
    slack.mention("hello")

    assert (rig.read().requester.groups, slack.calls_to("usergroups.list")) == (frozenset(), [])


def test_groups_are_remembered_between_messages_and_read_again_after_a_card(slack, start, monkeypatch):
    monkeypatch.setattr(groups, "FRESH_SECONDS", 0)
    traders = slack.add_group("Traders", [slack.user])
    rig = start(groups={"traders"})
    slack.mention("hello")
    request = rig.request()
    assert rig.read(request).requester.groups == {"traders", traders.id}

    traders.users.clear()
    assert rig.read(request).requester.groups
    assert not rig.read(request, leg=1).requester.groups


def test_judging_a_threads_other_authors_does_not_read_the_groups_again(slack, start, monkeypatch):
    monkeypatch.setattr(groups, "REMEMBER_SECONDS", 3600)
    bob = slack.add_user("bob")
    slack.add_group("staff", [slack.user, bob])
    slack.add_group("traders", [slack.user])
    rig = start(groups={"traders"}, ALLOWED_USERS="@staff")
    slack.post("context", user=bob, silent=True).reply("help", user=slack.user, mention=True)

    assert not any(post.outside for post in rig.read().posts)
    assert len(slack.calls_to("usergroups.list")) == 1


def test_a_turn_that_wakes_while_groups_cannot_be_read_goes_no_further(slack, start):
    slack.fail("usergroups.list", status=500, times=None)
    rig = start(groups={"interns"})
    slack.mention("hello")

    assert "could not read Slack's user groups" in rig.read(leg=1).notice


def test_a_renamed_group_does_not_switch_its_rule_off(slack, start):
    slack.add_group("interns-2027", [slack.user])
    rig = start(groups={"interns"})
    slack.mention("hello")

    assert not rig.begin()[0].tools_allowed
    assert "no user group named interns" in slack.wait_for_ephemeral().text


def test_the_scene_says_whether_the_thread_holds_a_file(slack, rig):
    thread = slack.mention("hello")
    assert not rig.read().has_files

    thread.reply("and this", mention=True, attachments=[{"is_share": True, "files": [{"id": "F1"}]}])
    assert rig.read().has_files


def test_without_the_users_scope_only_named_people_get_tools_and_outsiders_are_still_refused(slack, start):
    slack.scopes -= {"users:read"}
    boss, named = slack.add_user("boss"), slack.add_user("named")
    rig = start(ADMIN_USERS=boss.id, ALLOWED_USERS=f"members {named.id}")
    for user, has_tools in ((boss, True), (named, True), (slack.user, False)):
        slack.mention("hello", user=user)
        assert rig.read().tools_allowed is has_tools

    slack.mention("hello", user=slack.add_user("partner", external=True))
    assert isinstance(rig.read(), Declined)


def test_a_guest_is_never_an_admin(slack, start):
    guest = slack.add_user("visitor", guest=True)
    rig = start(ADMIN_USERS=guest.id, ALLOWED_USERS="guests")
    slack.mention("hello", user=guest)

    assert not rig.read().requester.admin


def test_a_disabled_group_has_nobody_in_it(slack, start):
    slack.add_group("traders", [slack.user]).disabled = True
    rig = start(ALLOWED_USERS="@traders")
    slack.mention("hello")

    assert isinstance(rig.read(), Declined)
