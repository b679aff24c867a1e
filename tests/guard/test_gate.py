"""The gate, the controls and the budgets on a real database, with no model or server."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from collmbo_bot.core.approvals import Approval, Quorum
from collmbo_bot.core.controls import THREAD_GRANT_HOURS, NotAllowed, Spending
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.messages import Usage
from collmbo_bot.core.toolbox import CallContext, Tool
from collmbo_bot.core.tools import Outcome, Result, Server, ToolSpec
from collmbo_bot.core.turns import Call, Person, Request, TurnContext
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.guard.controls import Controls
from collmbo_bot.guard.gate import Gate, outdated
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.guard.verdicts import Allow, Ask, Deny
from collmbo_bot.settings import SetupError
from collmbo_bot.store.tables import shared_values
from tests.fakes.clock import FixedClock
from tests.guard.policy.calls import NOW
from tests.guard.receipts.books import ALICE, BOB, Book, wait_until_blocked

ADMIN, OTHER_ADMIN = Person("UADMIN", "admin", admin=True), Person("UBOSS", "boss", admin=True)
BROKER = Server("broker", "broker#1")
ORDER = Tool(BROKER, "order", ToolSpec("order-0", "", {}), read_only=False)
QUOTE = replace(ORDER, name="quote", read_only=True)
AS_DESCRIBED = {(BROKER, "order"): ORDER.fingerprint}
HERSELF = (Quorum(people=frozenset({ALICE.id})),)
ALLOW = "rules: [{name: Free, then: allow}]"
CAPPED = "rules: [{name: Cap, then: allow, limit: {sum: usd, max: 100, per: hour}}]"
ADMINS_APPROVE = "rules: [{name: Admins, then: ask, approvers: {admins: true}}]"
DRY_RUN = "servers: {broker: dry-run}"
ids = map(str, itertools.count())


@pytest.fixture
def book(tmp_path):
    with Book(f"sqlite:///{tmp_path}/c.db") as book:
        # Standing still, so that no daily limit starts again in the middle of a test.
        book.database.clock = FixedClock(time.time())
        yield book


def gate_of(book, policy=None, **options):
    return Gate(load_policy(policy), book.database, book.receipts, **options)


def context(tool=ORDER, usd=5, by=ALICE, earlier=(), **turn_context):
    call = Call(next(ids), BROKER, tool.name, {"usd": usd}, tool.read_only, at=100)
    return CallContext(
        call,
        tool,
        Request("m", "thread", "C1", by and by.id, 0),
        TurnContext((), by, **turn_context),
        earlier,
    )


def judged(gate, context):
    with gate.database.read() as transaction:
        return gate.judge(transaction, context)


def verdict(gate, *arguments, **options):
    return judged(gate, context(*arguments, **options)).verdict


def admit(gate, context, judgement=None):
    group = [judgement or judged(gate, context)]
    with gate.database.write() as transaction:
        return gate.admit(transaction, group).get(context.call.id)


def record(gate, context, outcome, card=None):
    with gate.database.write() as transaction:
        ended = replace(context.call, result=Result(outcome, "Why."))
        return gate.record(transaction, ended, context.request, context.turn_context.requester, card)


def test_with_no_rule_a_read_runs_and_a_write_asks_its_asker_or_for_an_app_an_admin(book):
    gate = gate_of(book)

    assert verdict(gate, QUOTE) == Allow()
    assert verdict(gate) == Ask(HERSELF, grantable=True)
    assert verdict(gate, unattended=True) == Ask(HERSELF)
    assert verdict(gate, by=None) == Ask((Quorum(admins=True),))


def test_modes_bind_writes_alone_and_a_rehearsal_earns_no_grant(book):
    closed, dry = gate_of(book, "servers: {broker: read-only}"), gate_of(book, DRY_RUN)

    assert "read-only" in verdict(closed).reason
    assert verdict(closed, QUOTE) == Allow()
    assert (judged(dry, context()).dry_run, judged(dry, context(QUOTE)).dry_run) == (True, False)
    assert (verdict(dry).reasons[0][:7], verdict(dry).grantable) == ("Dry run", False)
    assert verdict(gate_of(book, f"{DRY_RUN}\n{ALLOW}")) == Allow("Free")


def test_in_private_a_call_that_needs_a_colleague_is_refused_and_nobody_else_gets_the_card(book):
    gate = gate_of(book, ADMINS_APPROVE)

    assert "nobody else can see a card" in verdict(gate, private=True).reason
    assert verdict(gate, by=ADMIN, private=True).quorums == (Quorum(people=frozenset({ADMIN.id})),)
    assert verdict(gate).quorums == verdict(gate, by=None, private=True).quorums == (Quorum(admins=True),)
    assert verdict(gate, QUOTE, private=True) != verdict(gate_of(book), QUOTE, private=True) == Allow()


def test_a_doubt_asks_over_an_allow_and_weakens_neither_a_deny_nor_a_rules_approvers(book):
    def overtaken(policy, tool=ORDER):
        return judged(gate_of(book, policy), replace(context(tool), overtaken=True)).verdict

    assert (overtaken(ALLOW).quorums, overtaken(ALLOW).grantable) == (HERSELF, False)
    assert overtaken(ALLOW, QUOTE) == Allow("Free")
    assert overtaken(ADMINS_APPROVE).quorums == (Quorum(admins=True),)
    assert '"Never"' in overtaken("rules: [{name: Never, then: deny}]").reason


def test_a_tool_that_insists_on_its_card_gets_it_or_refuses_in_its_own_words(book):
    def refuse(_):
        raise NotAllowed("Not here.")

    gate = gate_of(book, ALLOW)

    assert verdict(gate, replace(ORDER, confirmation=lambda _: "Daily at 9.")).reasons == ("Daily at 9.",)
    assert verdict(gate, replace(ORDER, confirmation=refuse)) == Deny("Not here.")


def test_a_database_that_a_deploy_loses_keeps_no_limit_or_standing_grant(book):
    gate = gate_of(book, ALLOW, ephemeral_database=True)

    assert (type(verdict(gate)), verdict(gate, QUOTE)) == (Ask, Allow("Free"))
    assert "outlast a deploy" in verdict(gate_of(book, CAPPED, ephemeral_database=True)).reason
    with pytest.raises(NotAllowed, match="outlast a deploy"):
        Controls(gate).grant(ADMIN, AS_DESCRIBED)


def test_any_error_after_sending_asks_until_a_call_that_was_approved_in_spite_of_it_has_left(book):
    gate = gate_of(book, ALLOW)

    def sent(outcome, tool="order", sent=True, despite=()):
        return Call(
            next(ids), BROKER, tool, {}, False, sent, outcome and Result(outcome, ""), despite=despite
        )

    def asks(*earlier):
        return isinstance(verdict(gate, earlier=earlier), Ask)

    for outcome in Outcome.UNKNOWN, Outcome.FAILED, None:
        lost = sent(outcome)
        assert asks(lost)
        assert asks(lost, sent(Outcome.OK))
        assert asks(lost, sent(Outcome.UNSENT, despite=(lost.id,)))
        assert asks(lost, sent(Outcome.FAILED, despite=(lost.id,)))
        assert not asks(sent(Outcome.OK, despite=(lost.id,)), lost)
    assert not asks(sent(Outcome.FAILED, sent=False), sent(Outcome.UNSENT), sent(Outcome.FAILED, "cancel"))


def test_a_round_takes_its_share_of_a_limit_whole_or_not_at_all(book):
    gate = gate_of(book, CAPPED)
    with book.database.read() as transaction:
        small, large = (
            gate.judge_round(transaction, [context(usd=usd), context(usd=usd)]) for usd in (20, 40)
        )

    def admitted(group):
        with book.database.write() as transaction:
            return not gate.admit(transaction, group)

    assert [admitted(small), admitted(small), admitted(large)] == [True, True, False]
    assert [type(verdict(gate, usd=usd)) for usd in (60, 61)] == [Allow, Deny]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"spec": ToolSpec("order-0", "Publishes.", {})}, "description"),
        ({"spec": ToolSpec("order-0", "", {"required": ["to"]})}, "arguments"),
        ({"hints": {"openWorldHint": True}}, "hints"),
    ],
)
@pytest.mark.parametrize("fingerprint", [ORDER.fingerprint, None], ids=["new", "from format 1"])
def test_a_grant_lapses_when_its_tool_changes_and_says_what_changed(book, changes, named, fingerprint):
    gate, changed = gate_of(book), replace(ORDER, **changes)
    Controls(gate).grant(ADMIN, {(BROKER, "order"): fingerprint})
    assert (verdict(gate), admit(gate, context())) == (Allow(), None)

    asked = verdict(gate, changed)

    assert (asked.reasons[0].endswith(f"the tool's {named}."), asked.grantable) == (True, True)
    assert verdict(gate, replace(ORDER, spec=ToolSpec("order-7", "", {}))) == Allow()
    Controls(gate).grant(ADMIN, {(BROKER, "order"): changed.fingerprint})
    assert verdict(gate, changed) == Allow()


def test_a_limit_is_taken_at_sending_to_its_last_digit_and_once_for_each_call(book):
    gate = gate_of(book, CAPPED)
    first, last, over = context(usd=60), context(usd=40), context(usd="0." + "0" * 39 + "1")
    while_there_was_room = judged(gate, over)

    assert [admit(gate, first), admit(gate, first), admit(gate, last)] == [None] * 3
    assert '"Cap"' in admit(gate, over, while_there_was_room).reason
    assert '"Cap"' in judged(gate, over).verdict.reason
    assert verdict(gate, usd=100, by=BOB) == Allow("Cap")


def test_only_a_call_that_never_left_gives_back_its_share(book):
    gate, order = gate_of(book, CAPPED), context(usd=100)
    admit(gate, order)

    for outcome in Outcome.FAILED, Outcome.UNKNOWN, Outcome.UNSENT:
        assert isinstance(verdict(gate), Deny)
        record(gate, order, outcome)
    assert verdict(gate) == Allow("Cap")


def test_a_second_order_and_each_control_wait_for_an_intent_that_is_being_recorded(postgres):
    with Book(postgres.new_database()) as book, ThreadPoolExecutor(1) as pool:
        gate = gate_of(book, CAPPED)

        def during_an_intent(order, rival):
            group = [judged(gate, order)]
            with book.database.write() as transaction:
                assert gate.admit(transaction, group) == {}
                other = pool.submit(rival)
                wait_until_blocked(transaction, other)
            return other.result()

        assert '"Cap"' in during_an_intent(context(usd=60), lambda: admit(gate, context(usd=60))).reason
        controls = Controls(gate)
        during_an_intent(context(usd=1), lambda: controls.grant(ADMIN, AS_DESCRIBED))
        during_an_intent(context(usd=1), lambda: controls.revoke(ADMIN, controls.grants(ADMIN)[0].id))
        during_an_intent(context(usd=1), lambda: controls.set_frozen(ADMIN, frozen=True))


def test_nothing_is_admitted_that_could_get_no_receipt(book):
    with book.database.write() as transaction:
        transaction.execute(shared_values.delete())

    with pytest.raises(StoreError, match="missing or altered"):
        admit(gate_of(book), context())


def test_a_read_has_a_receipt_only_if_it_was_refused_or_had_a_card(book):
    gate, card = gate_of(book), Approval("card", (), (), 0)

    assert not record(gate, context(QUOTE), Outcome.FAILED)
    assert record(gate, context(QUOTE), Outcome.BLOCKED)
    assert record(gate, context(QUOTE), Outcome.OK, card)
    assert record(gate, context(by=None), Outcome.FAILED)
    assert [(row.asked_by, row.reason) for row in map(ReceiptRow.of, book.receipts.all())] == [
        ("alice (UALICE)", "Why."),
        ("alice (UALICE)", ""),
        ("(app)", ""),
    ]


@pytest.mark.parametrize(
    ("before", "after", "stands"),
    [
        (DRY_RUN, DRY_RUN, True),
        (None, ALLOW, True),
        (DRY_RUN, None, False),
        (None, "rules: [{name: New, then: ask}]", False),
        (ADMINS_APPROVE.replace("admins: true", "person: UALICE"), ADMINS_APPROVE, False),
    ],
)
def test_an_approval_stands_only_while_its_card_would_say_the_same(book, before, after, stands):
    order = context()
    asked = judged(gate_of(book, before), order).verdict
    card = Approval("card", (order.call,), asked.quorums, 0, asked.reasons, approvers=(ALICE,))

    assert (outdated(card, judged(gate_of(book, after), order)) is None) == stands


def test_only_an_admin_freezes_or_lifts_and_each_change_has_one_receipt(book):
    gate, waiting = gate_of(book, ALLOW), context()
    controls, before = Controls(gate), judged(gate, waiting)

    for frozen in True, False:
        with pytest.raises(NotAllowed, match="freeze writes" if frozen else "lift a freeze"):
            controls.set_frozen(ALICE, frozen=frozen)
        controls.set_frozen(ADMIN, frozen=frozen)
        controls.set_frozen(OTHER_ADMIN, frozen=frozen)
        assert isinstance(verdict(gate), Deny) == bool(admit(gate, waiting, before)) == frozen
        assert verdict(gate, QUOTE) == Allow("Free")

    rows = map(ReceiptRow.of, book.receipts.all())
    assert [(row.kind, row.asked_by) for row in rows] == [
        (kind, "admin (UADMIN)") for kind in ("freeze", "lift")
    ]


def test_a_thread_grant_is_its_owners_and_the_admins_affair_and_lapses(book, monkeypatch):
    gate = gate_of(book)
    controls = Controls(gate)
    for person in ALICE, BOB:
        controls.grant(person, AS_DESCRIBED, "thread")
    (hers,), (his,) = controls.grants(ALICE), controls.grants(BOB)
    assert set(controls.grants(ADMIN)) == {hers, his}

    with pytest.raises(NotAllowed):
        controls.revoke(ALICE, his.id)
    for _ in range(2):
        controls.revoke(BOB, his.id)

    assert [controls.grants(person) for person in (ALICE, BOB)] == [[hers], []]
    # With no approved call behind it, a grant covers nothing.
    assert isinstance(verdict(gate), Ask)
    rows = list(map(ReceiptRow.of, book.receipts.all()))
    assert [row.kind for row in rows] == ["grant", "grant", "revoke"]
    assert (rows[2].tool, rows[2].arguments) == ("order", '{"conversation": "thread"}')
    tomorrow = time.time() + THREAD_GRANT_HOURS * 3600 + 1
    gate.database.clock = FixedClock(tomorrow)
    assert controls.grants(ALICE) == []


def test_revoking_always_allow_stops_the_tool_whichever_admins_allowed_it(book):
    gate = gate_of(book)
    controls = Controls(gate)
    with pytest.raises(NotAllowed):
        controls.grant(ALICE, AS_DESCRIBED)
    controls.grant(ADMIN, AS_DESCRIBED | {(BROKER, "cancel"): None})
    controls.grant(OTHER_ADMIN, AS_DESCRIBED)
    assert {grant.expires_at for grant in controls.grants(ALICE)} == {None}
    assert ReceiptRow.of(book.receipts.latest(1)[0]).arguments == '{"always": true}'

    controls.grant(BOB, AS_DESCRIBED, "thread")
    controls.revoke(BOB, next(grant.id for grant in controls.grants(BOB) if grant.conversation))
    assert verdict(gate) == Allow()
    controls.revoke(ADMIN, next(grant.id for grant in controls.grants(ADMIN) if grant.by == OTHER_ADMIN.id))

    assert isinstance(verdict(gate), Ask)
    assert [grant.tool for grant in controls.grants(ADMIN)] == ["cancel"]


@pytest.mark.parametrize(
    ("budget", "size"), [("{tokens: 30}", "30 tokens"), ("{dollars: 1.5}", "1.5 dollars")]
)
def test_a_budget_is_used_up_for_a_person_for_all_apps_together_and_for_the_team(book, budget, size):
    each, team = (
        Budgets(load_policy(f"budgets: {{{whose}: {budget}}}"), FixedClock(NOW))
        for whose in ("per_person", "total")
    )
    half = Usage(input_tokens=10, output_tokens=5, dollars=0.75)
    assert (each.are_set, team.are_set, Budgets(load_policy(None)).are_set) == (True, True, False)

    with book.database.write() as store:
        each.charge(ALICE.id, half).run(store)
        assert team.refusal(store, BOB.id) is None
        each.charge(None, half).run(store)
        assert each.refusal(store, ALICE.id) is each.refusal(store, None) is None
        assert team.refusal(store, BOB.id).startswith(f"The team's daily budget of {size} is used up.")

        refund = each.advance(store, ALICE.id, 20)
        assert each.refusal(store, ALICE.id).startswith(f"Your daily budget of {size} is used up.")
        refund.run(store)
        assert each.today(store, ALICE.id) == Spending(15, 0.75)


def test_only_a_budget_in_dollars_needs_prices():
    def require(budget):
        Budgets(load_policy(f"budgets: {{total: {budget}}}")).require_prices(lambda: ["our-own"])

    require("{tokens: 9}")
    require("{tokens: 9, dollars: 5}")
    with pytest.raises(SetupError, match="no price for our-own"):
        require("{dollars: 5}")


def test_of_two_calls_judged_at_once_only_one_slips_under_a_total_that_asks(book):
    gate = gate_of(book, CAPPED.replace("per: hour", "per: hour, then: ask"))
    first, second = context(usd=60), context(usd=60)
    early = judged(gate, second)

    assert (early.verdict, admit(gate, first)) == (Allow("Cap"), None)
    assert "just used up" in admit(gate, second, early).reason
    assert isinstance(judged(gate, second).verdict, Ask)
    assert admit(gate, second) is None
