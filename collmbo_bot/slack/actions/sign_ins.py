"""Connecting a personal server. Links and forms are modals, which only their owner sees. No step keeps state."""

from collections.abc import Callable
from dataclasses import dataclass

from slack_bolt import Ack, App

from collmbo_bot.core.accounts import Account, Accounts, SignInError, SignInLink
from collmbo_bot.core.approvals import Decision
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.forms import write_field
from collmbo_bot.core.questions import Field
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json, Server
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.actions.questions import LONG_LINK
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import cards, forms
from collmbo_bot.slack.views.blocks import (
    BLOCK_TEXT,
    actions,
    button,
    form,
    length,
    modal,
    moment,
    note_modal,
    paragraph,
    plain,
)
from collmbo_bot.slack.views.status import Statuses

CONNECT = "connect"
DISCONNECT = "disconnect"
VALUES_FORM = "sign-in-values"
PROOF_FORM = "sign-in-proof"

MAX_LISTED = 20

NOT_YOURS = phrase("Only the person who asked can connect their account here.")
CLOSED = phrase("This request is closed. Ask again, or connect from the Home tab.")
UNKNOWN = phrase("That server is no longer configured.")
NO_DATABASE = phrase("The database does not answer. Please try again in a moment.")
NOT_REVOKED = phrase(
    "The server did not confirm that it revoked the access, so please also revoke it on its own site."
)

_PROOFS = {
    "code": Field(
        "proof",
        phrase("Code"),
        description=phrase("The page shows it once you have signed in."),
        required=True,
        maximum=200,
    ),
    "address": Field(
        "proof",
        phrase("Address"),
        description=phrase("After you sign in, the last page may not load. Paste its whole address here."),
        required=True,
    ),
}


@dataclass(frozen=True)
class SignInActions:
    """Connects and disconnects people's own accounts."""

    # It may wait for start-up.
    accounts: Callable[[], Accounts]
    statuses: Statuses
    turn_service: TurnService
    access_check: AccessCheck
    home: Home
    ephemerals: EphemeralMessages

    @property
    def section(self) -> HomeSection:
        return HomeSection(phrase("Your accounts"), self._listed)

    def listen(self, app: App) -> None:
        for action in (cards.SIGN_IN, CONNECT, DISCONNECT):
            app.action(action)(self._clicked)
        app.view_submission(VALUES_FORM)(self._values_entered)
        app.view_submission(PROOF_FORM)(self._proof_entered)

    def _listed(self, person: Person) -> list[Json]:
        if all(status.state != "personal" for status in self.statuses() or ()):
            return []
        return [account_row(account) for account in self.accounts().of(person.id)[:MAX_LISTED]]

    def _clicked(self, click: Click, action: Json) -> None:
        self.ephemerals.expect_modal(click)
        person = self.access_check.admit_click(click).admitted()
        identity = (
            self._asked_for(click.value, person) if action["action_id"] == cards.SIGN_IN else click.value
        )
        step = self._disconnect if action["action_id"] == DISCONNECT else self._connect
        try:
            view = step(person, identity)
        except SignInError as error:
            again = button(phrase("Start again"), CONNECT, identity)
            view = modal(phrase("Sorry"), [paragraph(str(error)), actions(again)])
        except StoreError:
            view = note_modal(phrase("Sorry"), NO_DATABASE)
        self.ephemerals.show(click, view)

    def _asked_for(self, card_id: str, person: Person) -> str:
        card = self.turn_service.approval(card_id)
        if not (card and card.sign_in and card.decision is Decision.PENDING):
            raise NotAllowed(CLOSED)
        if not card.quorums[0].admits(person):
            raise NotAllowed(NOT_YOURS)
        return card.sign_in.identity

    def _account(self, person: Person, identity: str) -> Account:
        for account in self.accounts().of(person.id):
            if account.server.identity == identity:
                return account
        raise SignInError(UNKNOWN)

    def _connect(self, person: Person, identity: str) -> Json:
        account = self._account(person, identity)
        if not account.form:
            return self._begin(person, account.server, None)
        intro = [paragraph(account.form.message)] if account.form.message else []
        blocks = [*intro, *forms.inputs(account.form.fields)]
        return form(account.server.name, blocks, VALUES_FORM, identity, phrase("Connect"))

    def _begin(self, person: Person, server: Server, values: dict[str, str] | None) -> Json:
        link = self.accounts().begin(person.id, server.identity, values)
        return link_form(server, link) if link else self._connected(person, server)

    def _connected(self, person: Person, server: Server) -> Json:
        self.turn_service.signed_in(person, server.identity)
        self.home.refresh(person.id)
        return note_modal(
            phrase("Connected"), phrase("{server} is connected. You can close this.", server=server.name)
        )

    def _disconnect(self, person: Person, identity: str) -> Json:
        done = phrase("{server} is disconnected.", server=self._account(person, identity).server.name)
        revoked = self.accounts().disconnect(person.id, identity)
        self.home.refresh(person.id)
        return note_modal(phrase("Disconnected"), done if revoked else joined(" ", [done, NOT_REVOKED]))

    def _values_entered(self, ack: Ack, body: Json, view: Json) -> None:
        person = self.access_check.submitter(body)
        try:
            account = self._account(person, view["private_metadata"])
        except SignInError as error:
            raise NotAllowed(str(error)) from None
        values, errors = forms.filled_in(account.form.fields if account.form else (), view)
        if errors:
            ack(response_action="errors", errors=errors)
        else:
            typed = {name: write_field(value).strip() for name, value in values.items()}
            _answer(ack, lambda: self._begin(person, account.server, typed))

    def _proof_entered(self, ack: Ack, body: Json, view: Json) -> None:
        person = self.access_check.submitter(body)
        typed = forms.filled_in([_PROOFS["address"]], view)[0].get("proof", "")
        _answer(ack, lambda: self._connected(person, self.accounts().finish(person.id, str(typed))))


def _answer(ack: Ack, step: Callable[[], Json]) -> None:
    """Replace the form with the view that the step gives, or show why the step failed."""
    try:
        ack(response_action="update", view=step())
    except SignInError as error:
        ack(response_action="errors", errors={"field-0": translate(str(error))})


def account_row(account: Account) -> Json:
    server = account.server
    state, label, action = (
        (phrase("connected"), phrase("Disconnect"), DISCONNECT)
        if account.connected
        else (phrase("not connected"), phrase("Connect"), CONNECT)
    )
    text = plain(f"{server.name}: {translate(state)}", 200)
    return {"type": "section", "text": text, "accessory": button(label, action, server.identity)}


def link_form(server: Server, link: SignInLink) -> Json:
    if length(link.url) > BLOCK_TEXT:
        return note_modal(server.name, LONG_LINK)
    visit = button(
        phrase("Sign in at {domain}", domain=cards.domain(link.url)),
        "open-sign-in",
        "-",
        url=link.url,
        style="primary",
    )
    advice = phrase("Sign in, then come back here. The link is for you alone, until ")
    blocks = [
        paragraph(advice, moment(link.expires_at)),
        actions(visit, button(phrase("Start again"), CONNECT, server.identity)),
        *forms.inputs([_PROOFS[link.proof]]),
    ]
    return form(server.name, blocks, PROOF_FORM, server.identity, phrase("Connect"))
