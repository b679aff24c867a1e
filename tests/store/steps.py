"""What the engine does to the store, a step at a time."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from collmbo_bot.core.approvals import Approval, Quorum
from collmbo_bot.core.controls import Spending
from collmbo_bot.core.messages import AssistantMessage, ToolRequest
from collmbo_bot.core.tools import Outcome, Result, Server
from collmbo_bot.core.turns import Call, Person, Request, Round
from collmbo_bot.store import totals
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.tables import turns
from collmbo_bot.store.turns import TurnQueue, at_once

ALICE, BOB = Person("UALICE", "Alice Aoki"), Person("UBOB", "Bob Baba")
BROKER = Server("broker", "broker-1")
ANY_ADMIN = Quorum(admins=True)


def request(key, conversation=None, person=ALICE, at=None, text="Buy."):
    return Request(key, conversation or key, "C1", person.id, at or time.time(), {"text": text})


def begin(database, key, person=ALICE, text="Buy.", **options):
    """The journal of a claimed turn that has proposed one write."""
    turn = TurnQueue(database, "slack").add(request(key, person=person, text=text, **options), claim=True)
    journal = Journal(Lease(database, turn))
    journal.requester = person
    order = Call(f"call-{key}", BROKER, "order", {"note": text}, read_only=False)
    message = AssistantMessage(text, (ToolRequest("1", "order-0", "{}"),))
    journal.add(Round(0, message, (order,)), replace(totals.spend(0, None, Spending(0, 0)), rows=()))
    return journal


def order_of(journal):
    return journal.rounds[-1].calls[0]


def fill(journal, text="filled"):
    journal.intend([order_of(journal)], lambda _: None)
    journal.finish(order_of(journal), lambda _: Result(Outcome.OK, text), text)


def open_card(journal, quorum=ANY_ADMIN, expires_at=None):
    card = Approval(
        f"card-{journal.turn.request.key}", (order_of(journal),), (quorum,), expires_at or time.time() + 600
    )
    ApprovalStore(journal.lease.database).open(journal.lease, card)
    return card


def park(journal, *terms, **options):
    card = open_card(journal, *terms, **options)
    journal.lease.park(card.id, shown=1)
    return card


def expire_leases(database):
    with database.write() as connection:
        connection.execute(
            turns.update().where(turns.c.state == "running").values(at_once(database.clock.now()))
        )


def until(holds):
    """For a change in the store, which gives no signal."""
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    raise AssertionError("It never came to hold.")


def together(work, items):
    """The result of `work` on each item, all begun in the same instant."""
    start = threading.Barrier(len(items))

    def run(item):
        start.wait()
        return work(item)

    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(run, items))
