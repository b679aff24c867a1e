"""What people may change while the bot runs: the freeze and the grants. Each change gets a receipt."""

from collections.abc import Mapping
from dataclasses import dataclass

from collmbo_bot.core.controls import THREAD_GRANT_HOURS, Freeze, Grant, NotAllowed, Spending
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.guard.gate import EPHEMERAL_DATABASE, Gate
from collmbo_bot.guard.receipts.entries import Change, ReceiptEntry
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store import switches
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.tables import new_id


@dataclass(frozen=True)
class Controls:
    """Each method may raise StoreError, and each change NotAllowed."""

    gate: Gate

    def freeze(self) -> Freeze | None:
        with self.gate.database.read() as transaction:
            return switches.freeze(transaction)

    def set_frozen(self, person: Person, *, frozen: bool) -> None:
        """Once this has frozen and returned, no process records the intent of another write."""
        _require_admin(person, phrase("freeze writes") if frozen else phrase("lift a freeze"))
        with self.gate.database.write() as transaction:
            self.gate.database.lock(transaction, "gate")
            if frozen != bool(switches.freeze(transaction)):
                switches.set_freeze(transaction, Freeze(person.id, self.gate.clock.now()) if frozen else None)
                entry = ReceiptEntry.of_change("freeze" if frozen else "lift", person)
                self.gate.receipts.append(transaction, entry)

    def grants(self, person: Person) -> list[Grant]:
        """Those that bear on this person; for an admin, all."""
        with self.gate.database.read() as transaction:
            standing = switches.all_grants(transaction, self.gate.clock.now())
        return [
            grant for grant in standing if person.admin or grant.by == person.id or not grant.conversation
        ]

    def grant(
        self, person: Person, tools: Mapping[tuple[Server, str], str | None], conversation: str | None = None
    ) -> None:
        """Allow the tools for this person in one conversation or, with none named, for everyone from now on.

        `tools` maps each server and tool name to the fingerprint of the tool as the person was offered it.
        """
        if conversation is None:
            self.require_may_always_allow(person)
        expires_at = self.gate.clock.now() + THREAD_GRANT_HOURS * 3600 if conversation else None
        with self.gate.database.write() as transaction:
            self.gate.database.lock(transaction, "gate")
            for (server, tool), fingerprint in tools.items():
                grant = Grant(new_id(), server, tool, person.id, conversation, expires_at, fingerprint)
                switches.put_grant(transaction, grant)
                self._record(transaction, "grant", person, grant)

    def require_may_always_allow(self, person: Person) -> None:
        _require_admin(person, phrase("always allow a tool"))
        if self.gate.ephemeral_database:
            raise NotAllowed(
                phrase(
                    "I cannot keep a standing grant: {ephemeral_database}",
                    ephemeral_database=EPHEMERAL_DATABASE,
                )
            )

    def revoke(self, person: Person, grant_id: str) -> None:
        with self.gate.database.write() as transaction:
            self.gate.database.lock(transaction, "gate")
            standing = switches.all_grants(transaction, self.gate.clock.now())
            if not (chosen := next((grant for grant in standing if grant.id == grant_id), None)):
                return
            if chosen.by != person.id:
                _require_admin(person, phrase("revoke another person's grant"))
            for grant in standing:
                # Two admins may have allowed the same tool, and revoking must stop it.
                twin = (grant.server, grant.tool, grant.conversation) == (chosen.server, chosen.tool, None)
                if grant is chosen or (twin and not chosen.conversation):
                    switches.delete_grant(transaction, grant.id)
            self._record(transaction, "revoke", person, chosen)

    def spending(self, person: str | None = None) -> Spending:
        """Today's, of one person or of everyone."""
        with self.gate.database.read() as transaction:
            return Budgets(self.gate.policy, self.gate.clock).today(transaction, person)

    def _record(self, transaction: Transaction, kind: Change, person: Person, grant: Grant) -> None:
        details = {"conversation": grant.conversation} if grant.conversation else {"always": True}
        self.gate.receipts.append(transaction, ReceiptEntry.of_change(kind, person, details, grant))


def _require_admin(person: Person, action: str) -> None:
    if not person.admin:
        raise NotAllowed(phrase("Only an admin may {action}.", action=action))
