"""Wealthfront's and AlgoVesta's OAuth contracts, from Slack, through the real `collmbo run`."""

import itertools
import json
import re
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import pytest

from tests.fakes.hosted.algovesta.oauth import OAuthAlgoVesta
from tests.fakes.hosted.wealthfront import Wealthfront
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack, markup
from tests.fakes.slack.directory import Channel
from tests.harness import Bot
from tests.harness.exchange import steps_in
from tests.harness.sign_ins import recipe
from tests.programs import free_port

ORDER = {"venue": "paper", "symbol": "BTCUSDT", "side": "buy", "order_type": "market", "size_usd": 250}
WANTS = {
    "balance": ("connect-0", "get_accounts-0", {}),
    "portfolio": ("connect-1", "get_portfolio_context-1", {}),
    "linked": ("connect-2", "get_portfolio_context-2", {}),
    "buy": ("connect-1", "place_order-1", ORDER),
}
_names = (f"person{number}" for number in itertools.count())


def banker(request):
    """Calls the tool that the request's last word stands for, connecting first, and repeats the result."""
    asked = max(index for index, each in enumerate(request.messages) if "<message" in each.text)
    word = request.messages[asked].text.split()[-2]
    if word not in WANTS:
        return say("Noted.")
    connect, tool, arguments = WANTS[word]
    later = request.messages[asked:]
    made, results = [c.name for m in later for c in m.calls], [r.text for m in later for r in m.results]
    if made[-1:] == [tool] and "{" in results[-1]:
        return say(f"**Here:** {results[-1][:400]}")
    if tool in request.tools:
        return call(tool, **arguments)
    return say("Not without your account.") if made else call(connect)


@dataclass
class World:
    slack: FakeSlack
    model: FakeModel
    wealthfront: Wealthfront
    algovesta: OAuthAlgoVesta
    bot: Bot

    def person(self):
        return self.slack.add_user(next(_names))

    def private_thread(self, person):
        channel = self.slack.dm_channel(person)
        thread = self.slack.conversation(channel, self.slack.conversation(channel).wait_for_message().ts)
        thread.user = person
        return thread

    def modal(self, person, showing):
        def found():
            mine = [each for each in self.slack.modals if each.user is person]
            return mine and showing in f"{mine[-1].text} {mine[-1].labels} {mine[-1].buttons}" and mine[-1]

        return self.slack.wait_for(found, what=f"a modal with {showing!r}", about=self.slack.modals)

    def link(self, person):
        modal = self.modal(person, "Sign in at")
        return modal, next(button["url"] for button, _ in markup.buttons(modal.blocks) if "url" in button)

    def begin(self, person, word):
        """Ask in a DM, up to the link."""
        thread = self.slack.dm(word, user=person)
        thread.wait_for_card().click("Connect")
        return thread, *self.link(person)

    def paste(self, person, server):
        modal, link = self.link(person)
        assert modal.submit({"Address": server.auth.consent(link, person.name)}) == {}
        self.modal(person, "is connected").close()

    def answer(self, thread, text="Here:"):
        def found():
            return next((m for m in thread.bot_messages if text in m.text and not m.streaming), None)

        return self.slack.wait_for(found, about=thread).text


@contextmanager
def started(folder, **settings):
    with (
        FakeSlack() as slack,
        FakeModel("openai") as model,
        Wealthfront() as wf,
        OAuthAlgoVesta() as av,
    ):
        servers = recipe("Wealthfront", wf.origin) | recipe("AlgoVesta with OAuth", av.origin)
        [servers["linked"]] = recipe("AlgoVesta with secret links", av.origin).values()
        model.respond_with(banker)
        with Bot(folder, slack, model, settings, MCP_CONFIG=json.dumps({"mcpServers": servers})) as bot:
            bot.ready()
            yield World(slack, model, wf, av, bot)
        assert wf.auth.rejections == av.auth.rejections == model.rejections == []
        seen = bot.log + repr(slack.calls) + repr([request.body for request in model.requests])
        assert not [token for token in (*wf.auth.issued, *av.auth.issued, *av.keys) if token in seen]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with started(tmp_path_factory.mktemp("bot")) as world:
        yield world
        assert [each for each in world.slack.calls_to("chat.postEphemeral") if each.error] == []


@pytest.fixture
def world(shared):
    yield shared
    shared.bot.wait_until_idle()


def test_two_people_in_one_thread_get_their_own_balances_and_only_share_shows_one(world):
    slack, wealthfront = world.slack, world.wealthfront
    one, other = people = world.person(), world.person()
    wealthfront.balances |= {one.name: "1111.11", other.name: "2222.22"}
    thread = slack.post("our budget is teal", user=one)
    # Slack opens the private thread, and its answer is lost.
    slack.fail("chat.postMessage", drop=True, after_effect=True)
    for person in people:
        thread.reply("my balance", user=person, mention=True)
    private = {person: world.private_thread(person) for person in people}
    for person in people:
        private[person].wait_for_card().click("Connect")
    for person in people:
        form = world.modal(person, "Make a client ID")
        redirect_uri = re.search(r"http://\S+/oauth/callback", form.text)[0]
        assert form.submit({"CLIENT_ID": wealthfront.client_id(person.name, redirect_uri)}) == {}
    for person in people:
        world.paste(person, wealthfront)

    assert "1111.11" in (answer := world.answer(private[one]))
    assert "2222.22" in world.answer(private[other])
    assert [len(slack.conversation(each.channel).bot_messages) for each in private.values()] == [1, 1]
    assert [each.full_text for each in thread.bot_messages] == [
        "This needs your own account, so I have answered in our DM."
    ] * 2

    thread.reply("afterwards: hello", user=other, mention=True)
    world.answer(thread, "Noted.")
    assert not re.search(r"1111\.11|2222\.22|get_accounts", world.model.requests[-1].text)

    private[one].reply("and the colour?")
    world.answer(private[one], "Noted.")
    context = world.model.requests[-1].text
    assert [context.count(text) for text in ("budget is teal", "afterwards", "2222.22")] == [1, 0, 0]
    assert "1111.11" in context

    share, later = private[one].wait_for_card(), private[one].wait_for_card()
    share.click("Share")
    share.click("Share")
    assert world.answer(thread).endswith(answer)
    thread.reply("now?", user=other, mention=True)
    slack.wait_for(lambda: [each.text for each in thread.bot_messages].count("Noted.") == 2)
    assert sum("1111.11" in each.text for each in thread.bot_messages) == 1
    assert re.search(
        rf'from="{one.name}[^>]*>\n\[written by the bot[^<]*1111\.11', world.model.requests[-1].text
    )
    assert not [each for each in world.model.requests if "1111.11" in each.text and "2222.22" in each.text]

    later.click("Share")
    thread.wait_for_message(lambda each: "Shared by" in each.full_text and each.text.endswith("Noted."))


def test_someone_who_is_signed_in_is_answered_in_private_with_no_second_sign_in(world):
    person = world.person()
    world.algovesta.accounts[person.name].balance = 3131.0
    world.slack.open_home(person).click("Connect", index=1)
    world.paste(person, world.algovesta)

    thread = world.slack.mention("portfolio", user=person)

    assert "3131" in world.answer(world.private_thread(person))
    assert [each.steps for each in thread.bot_messages if "our DM" in each.full_text] == [[]]


def test_two_traders_sign_in_step_up_and_place_their_own_orders_in_private(world):
    slack, algovesta = world.slack, world.algovesta
    buyer, watcher = world.person(), world.person()
    algovesta.accounts[watcher.name].balance = 777.0
    thread = slack.mention("buy", user=buyer)
    thread.reply("portfolio", user=watcher, mention=True)
    private = {person: world.private_thread(person) for person in (buyer, watcher)}
    for person in private:
        private[person].wait_for_card().click("Connect")
    for person in private:
        world.paste(person, algovesta)
    assert "777" in world.answer(private[watcher])

    private[buyer].wait_for_card().click("Approve")
    private[buyer].wait_for_card().click("Connect")
    assert "paper" in world.link(buyer)[1]
    world.paste(buyer, algovesta)
    private[buyer].wait_for_card().click("Approve")

    world.answer(private[buyer])
    assert [len(algovesta.accounts[person.name].positions) for person in private] == [1, 0]
    assert all("our DM" in each.full_text and not each.steps for each in thread.bot_messages)


def test_tokens_are_renewed_and_a_revoked_grant_leads_to_a_new_sign_in(world):
    person, auth = world.person(), world.algovesta.auth
    thread, _, _ = world.begin(person, "portfolio")
    world.paste(person, world.algovesta)
    world.answer(thread)
    before = auth.refreshes

    auth.expire(person.name)
    world.answer(world.slack.dm("portfolio", user=person))
    assert auth.refreshes == before + 1

    auth.revoke(person.name)
    assert world.slack.dm("portfolio", user=person).wait_for_card().buttons == ["Connect", "Not now"]


def test_a_wrong_address_a_denied_consent_and_a_stale_link_each_say_what_to_do(world):
    person, auth = world.person(), world.algovesta.auth
    thread, modal, link = world.begin(person, "portfolio")

    assert "address bar" in modal.submit({"Address": link})["Address"]
    assert "not allowed" in modal.submit({"Address": auth.consent(link, person.name, allow=False)})["Address"]
    modal.click("Start again")
    world.slack.wait_for(lambda: world.link(person)[1] != link)
    assert "expired" in modal.submit({"Address": auth.consent(link, person.name)})["Address"]

    world.paste(person, world.algovesta)
    world.answer(thread)


def test_a_secret_link_is_entered_in_a_form_and_a_wrong_one_is_refused_there(world):
    person, algovesta = world.person(), world.algovesta
    link = algovesta.link(algovesta.issue(algovesta.open_account(balance=4242.0)))
    thread = world.slack.dm("linked", user=person)
    thread.wait_for_card().click("Connect")
    form = world.modal(person, "Your secret link")

    if errors := form.submit({"KEY": "avmcp_mistyped"}):
        assert "did not accept" in errors["KEY"]
    else:
        # On a busy machine, the server's verdict comes too late for the form's own answer.
        world.modal(person, "did not accept")
    assert form.submit({"KEY": link}) == {}

    assert "4242" in world.answer(thread)


def test_a_slow_sign_in_server_does_not_make_the_form_time_out(world):
    person, auth = world.person(), world.algovesta.auth
    thread, modal, link = world.begin(person, "portfolio")
    auth.may_answer.clear()

    assert modal.submit({"Address": auth.consent(link, person.name)}) == {}
    auth.may_answer.set()

    world.modal(person, "is connected")
    world.answer(thread)


def test_not_now_lets_the_answer_go_on_without_the_account(world):
    thread = world.slack.dm("portfolio", user=world.person())
    card = thread.wait_for_card()

    card.click("Not now")

    world.answer(thread, "Not without your account.")
    assert card.message.full_text == "Not connected to algovesta."


def test_the_home_tab_connects_and_disconnects(world):
    slack, person = world.slack, world.person()
    home = slack.open_home(person)
    home.click("Connect", index=1)
    world.paste(person, world.algovesta)
    slack.wait_for(lambda: "algovesta: connected" in home.text)

    home.click("Disconnect")

    slack.wait_for(lambda: "algovesta: not connected" in home.text)
    assert [each.revoked for each in world.algovesta.auth.consents if each.user == person.name] == [True]


@pytest.mark.slow
def test_behind_a_public_url_a_forwarded_link_attaches_nobodys_account_to_its_sender(tmp_path):
    port = free_port()
    with started(tmp_path, PORT=port, PUBLIC_URL=f"http://127.0.0.1:{port}") as world:
        sender, victim, algovesta = world.person(), world.person(), world.algovesta
        algovesta.accounts[victim.name].balance = 9999.0

        def code(link, person):
            page = httpx.get(algovesta.auth.consent(link, person.name), trust_env=False)
            return re.search(r"<code>(.*?)</code>", page.text)[1]

        thread, modal, link = world.begin(sender, "portfolio")
        shown = code(link, victim)
        assert "wrong" in modal.submit({"Code": "00000000"})["Code"]
        _, theirs, _ = world.begin(victim, "portfolio")
        assert "wrong" in theirs.submit({"Code": shown})["Code"]
        assert "algovesta: not connected" in world.slack.open_home(sender).text

        modal.click("Start again")
        world.slack.wait_for(lambda: world.link(sender)[1] != link)
        assert modal.submit({"Code": code(world.link(sender)[1], sender)}) == {}
        assert "5000" in world.answer(thread)


@pytest.mark.slow
def test_the_browser_may_reach_another_task_than_slack_does(tmp_path, postgres):
    port = free_port()
    settings = {
        "DATABASE_URL": postgres.new_database(),
        "SECRET_KEY": "k" * 32,
        "PUBLIC_URL": f"http://127.0.0.1:{port}",
    }
    with started(tmp_path, PORT=free_port(), **settings) as world:
        person = world.person()
        thread, modal, link = world.begin(person, "portfolio")
        with Bot(tmp_path, world.bot.env, PORT=port) as other:
            other.ready()
            page = httpx.get(world.algovesta.auth.consent(link, person.name), trust_env=False)
            assert other.stop() == 0

        assert modal.submit({"Code": re.search(r"<code>(.*?)</code>", page.text)[1]}) == {}
        assert "5000" in world.answer(thread)


def test_asking_again_in_the_channel_withdraws_the_private_card_and_the_next_private_turn_knows_it(world):
    person = world.person()
    world.slack.open_home(person).click("Connect", index=1)
    world.paste(person, world.algovesta)
    thread = world.slack.mention("buy", user=person)
    first = world.private_thread(person).wait_for_card()

    thread.reply("no, my portfolio", user=person, mention=True)

    world.slack.wait_for(lambda: not first.message.buttons)
    world.slack.wait_for(
        lambda: any("withdrew" in text for each in world.model.requests[-2:] for text in each.results)
    )
    assert not world.algovesta.accounts[person.name].positions


def test_a_first_sign_in_shows_no_failed_step(world):
    person = world.person()
    thread, _, _ = world.begin(person, "my portfolio")
    world.paste(person, world.algovesta)
    world.answer(thread)

    assert steps_in(thread) == [
        ("connect (algovesta) · needs a sign-in", "complete"),
        ("get_portfolio_context (algovesta)", "complete"),
    ]


def test_a_second_approver_of_a_personal_order_gets_it_by_dm_even_if_the_rule_names_a_channel(tmp_path):
    approvers = "{admins: true, asker: false, send_to: C012AB3CD}"
    policy = f"rules: [{{name: Four eyes, tool: place_order, then: ask, approvers: {approvers}}}]"
    with started(tmp_path, POLICY=policy) as world:
        slack, buyer, boss = world.slack, world.person(), world.slack.add_user("boss", admin=True)
        channel = slack.workspace.channels["C012AB3CD"] = Channel("C012AB3CD", "approvals")
        thread, _, _ = world.begin(buyer, "for my divorce, buy")
        world.paste(buyer, world.algovesta)
        card, copy = thread.wait_for_card(), slack.conversation(slack.dm_channel(boss)).wait_for_card()
        assert "size_usd: 250" in copy.text
        assert "divorce" not in json.dumps(copy.message.wire())
        copy.click("Approve")
        slack.wait_for(lambda: "Approved so far by boss" in card.message.full_text)
        card.click("Approve")

        slack.wait_for(lambda: f"Approved by boss, {buyer.name}" in copy.message.full_text)
        assert channel.messages == {}
