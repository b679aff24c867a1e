"""Reading a named channel, posting elsewhere and mentioning people, as two colleagues meet them."""

import threading

import pytest

from collmbo_bot.features.across_slack.posting import CLOSED, RESTRICTED, SHARED, UNREACHABLE
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.people.read_permissions import UNSEEN
from tests.fakes.models import call, hold, say
from tests.fakes.slack import MINIMAL_SCOPES, FakeSlack
from tests.features.across_slack.test_reading import link
from tests.harness import running_bot
from tests.harness.schedules import far_hour, posts, run_schedule, set_up

# As careless as a rule can be about posting.
BLANKET = "rules: [{name: Anything, server: collmbo, then: allow}]"


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    with FakeSlack() as slack:
        slack.add_user("山田 太郎")
        slack.add_user("sam"), slack.add_user("sam")
        settings = {"POLICY": BLANKET, "ALLOWED_USERS": "members,guests"}
        with running_bot(tmp_path_factory.mktemp("bot"), slack, **settings) as bot:
            yield bot


def read(channel):
    return call("read_slack_channel", since="2020-01-01", channel=channel)


def post(channel=None, text="We ship today.", **arguments):
    return call("post_to_slack", text=text, **({"channel": channel} if channel else {}), **arguments)


def posted(bot, channel):
    bot.wait_until_idle()
    return posts(bot, channel)


def test_a_public_channel_is_read_by_its_name_or_a_mention(bot):
    there = bot.slack.add_channel("障害-対応")
    bot.slack.post("The disk is full.", channel=there, silent=True)
    names = ["#障害-対応", "＃障害-対応", there.id, f"<#{there.id}|障害-対応>"]
    results = bot.newcomer_asks("What is up?", *map(read, names)).finish().results
    assert ["The disk is full." in result for result in results] == [True] * 4


def test_a_private_channel_is_read_only_for_its_member_in_their_dm(bot):
    (member, public), (other, _) = bot.newcomer(), bot.newcomer()
    there = bot.slack.add_channel("board", private=True, people=[member])
    bot.slack.post("We buy Initech.", user=member, channel=there, silent=True)

    assert "Initech" in bot.dm("News?", read("#board"), user=member).finish().results[0]
    probes = read("#board"), read(there.id), read("#no-such-channel")
    assert bot.dm("News?", *probes, user=other).finish().results == [f"Error: {UNSEEN}"] * 3
    assert bot.ask("News?", read("#board"), user=member, channel=public).finish().results == [
        f"Error: {UNSEEN}"
    ]


def test_a_member_and_a_stranger_who_ask_at_the_same_moment_each_have_only_their_own_rights(bot):
    (member, _), (other, _) = bot.newcomer(), bot.newcomer()
    there = bot.slack.add_channel("mergers", private=True, people=[member])
    bot.slack.post("We buy Initech.", user=member, channel=there, silent=True)
    go = threading.Event()
    bot.model.reset()
    bot.model.will(*[hold(go, [read("#mergers"), post("#mergers")])] * 2, say("Done."), say("Done."))

    members, others = bot.slack.dm("News?", user=member), bot.slack.dm("News?", user=other)
    bot.model.wait_for_requests(2)
    go.set()
    card = members.wait_for_card()
    bot.model.wait_for_requests(3)
    card.click("Approve", user=member)
    bot.model.wait_for_requests(4)

    refused, allowed = bot.model.requests[2:]
    assert (UNSEEN in refused.results[0], UNREACHABLE in refused.results[1]) == (True, True)
    assert "Initech" in allowed.results[0]
    (only,) = posted(bot, there)
    assert member.id in only.full_text
    assert all(there.id not in each.full_text for each in others.bot_messages)


def test_a_guest_reads_no_public_channel_that_they_are_not_in(bot):
    guest, _ = bot.newcomer(guest=True)
    bot.slack.add_channel("staff", people=[bot.alice])
    assert bot.dm("News?", read("staff"), user=guest).finish().results == [f"Error: {UNSEEN}"]


def test_a_post_waits_for_a_card_that_shows_where_and_whom_and_pings_nobody_else(bot):
    user, here = bot.newcomer()
    there = bot.slack.add_channel("launch")
    text = f"**Go** <!channel> @here <!subteam^S00000001> <@{bot.alice.id}> <@{bot.slack.bot.id}>"
    step = post("#launch", text, mention=[f"@{bot.bob.name}", "山田　太郎"])
    asked = bot.ask(f"Tell <@{bot.bob.id}> and Yamada.", step, user=user, channel=here)
    card = asked.thread.wait_for_card()
    assert not posts(bot, there)
    card.click("Approve")
    asked.finish()

    (message,) = posted(bot, there)
    (yamada,) = (each for each in bot.slack.workspace.users.values() if each.name == "山田 太郎")
    assert f"This posts in #launch ({there.id})" in asked.shown
    assert f"It notifies bob ({bot.bob.id}), 山田 太郎 ({yamada.id})." in asked.shown
    assert "On behalf of" in message.full_text
    assert set(message.pings) == {f"@{each.id}" for each in (user, bot.bob, yamada)}
    assert len(bot.model.requests) == 2


def test_a_denied_post_from_a_dm_warns_of_its_readers_and_is_not_made(bot):
    user, there = bot.newcomer()
    asked = bot.dm("Tell them.", post(there.id), user=user)
    card = asked.thread.wait_for_card()
    assert "This conversation is private" in card.message.full_text
    card.click("Deny")
    asked.finish()
    assert not posted(bot, there)


def test_a_public_card_does_not_give_away_a_private_channels_name(bot):
    user, here = bot.newcomer()
    there = bot.slack.add_channel("layoffs", private=True, people=[user])
    asked = bot.ask("Tell them.", post(there.id), user=user, channel=here).approve()
    assert len(posted(bot, there)) == 1
    assert "layoffs" not in asked.shown


@pytest.mark.parametrize(
    ("traits", "refusal"),
    [
        ({"people": []}, UNREACHABLE),
        ({"people": [], "private": True}, UNREACHABLE),
        ({"member": False}, UNREACHABLE),
        ({"member": False, "private": True}, UNREACHABLE),
        ({"archived": True}, CLOSED),
        ({"shared": True}, SHARED),
        ({"properties": {"posting_restricted_to": {"type": ["admin"]}}}, RESTRICTED),
        ({"properties": {"posting_restricted_to": {"type": ["something new"]}}}, RESTRICTED),
    ],
)
def test_where_the_asker_could_not_post_no_card_is_shown(bot, traits, refusal):
    there = bot.slack.add_channel("closed", **traits)
    asked = bot.newcomer_asks("Tell them.", post(there.id)).finish()
    assert refusal in asked.results[0]
    assert not asked.cards
    assert not posted(bot, there)


def test_an_admin_posts_where_only_admins_may_and_anyone_replies_there(bot):
    limits = {"posting_restricted_to": {"type": ["admin"]}, "threads_restricted_to": {"type": ["ra"]}}
    there, (admin, here) = bot.slack.add_channel("news", properties=limits), bot.newcomer(admin=True)
    bot.ask("Announce it.", post("news"), user=admin, channel=here).approve()
    (announcement,) = posted(bot, there)

    bot.newcomer_asks("Reply.", post(link(announcement), "Good news.")).approve()
    bot.wait_until_idle()
    assert "Good news." in there.threads[announcement.ts][0].full_text


@pytest.mark.parametrize(("name", "refusal"), [("@channel", "Nobody in that"), ("sam", "Several people")])
def test_a_mention_must_name_one_person(bot, name, refusal):
    assert refusal in bot.newcomer_asks("Ping.", post(mention=[name])).finish().results[0]


def test_someone_who_leaves_the_channel_while_the_card_waits_posts_nothing(bot):
    user, here = bot.newcomer()
    there = bot.slack.add_channel("team", private=True, people=[user])
    asked = bot.ask("Tell them.", post("#team"), user=user, channel=here)
    card = asked.thread.wait_for_card()
    there.people = []
    card.click("Approve")
    assert UNREACHABLE in asked.finish().results[0]
    assert not posted(bot, there)


def test_a_post_whose_answer_from_slack_is_lost_is_made_once(bot, monkeypatch):
    user, here = bot.newcomer()
    there, client = bot.slack.add_channel("once"), bot.app.slack.client
    call_once, lost = client.call_once, []

    def losing_one(method, arguments, **options):
        answer = call_once(method, arguments, **options)
        if (method, arguments.get("channel")) == ("chat.postMessage", there.id) and not lost:
            lost.append(answer)
            raise SlackUnavailable("ReadTimeoutError", maybe_done=True)
        return answer

    monkeypatch.setattr(client, "call_once", losing_one)
    bot.ask("Tell them.", post("#once"), user=user, channel=here).approve()
    assert len(posted(bot, there)) == len(lost) == 1


@pytest.mark.parametrize(
    "timing", [{"cron": f"0 {far_hour()} * * *", "timezone": "UTC"}, {"in_minutes": 600}]
)
def test_a_schedule_notifies_its_owner_and_the_people_on_its_card(bot, timing):
    user, here = bot.newcomer()
    thread, card = set_up(bot, user, here, "create_schedule", task="Report.", notify=[bot.bob.id], **timing)
    assert f"Its posts notify the asker and bob ({bot.bob.id})." in card.message.full_text

    run_schedule(bot, user, say(f"Sales are up, <@{bot.alice.id}>."))

    (report,) = (each for each in here.messages.values() if "Sales are up" in each.full_text)
    assert set(report.pings) == {f"@{user.id}", f"@{bot.bob.id}"}
    assert report.thread_ts == (None if "cron" in timing else thread.root.ts)


def test_an_app_without_the_scope_reads_here_and_says_what_it_lacks_for_the_rest(start_bot):
    with FakeSlack(scopes=MINIMAL_SCOPES) as slack:
        bot, there = start_bot(slack), slack.add_channel("other")
        steps = call("read_slack_channel", since="2020-01-01"), read("#other"), read(there.id), post(there.id)
        here, *elsewhere = bot.ask("Catch me up.", *steps).finish().results
        bot.kill()
    assert "Catch me up." in here
    assert ["the scope channels:read" in result for result in elsewhere] == [True] * 3
