"""Memory in Slack: what Slack knows of people and places, and the buttons that edit and delete notes."""

from functools import partial

from slack_bolt import Ack, App
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person, Request, TurnContext
from collmbo_bot.features.memory import views
from collmbo_bot.features.memory.note import WORKSPACE, Note, cleaned
from collmbo_bot.features.memory.store import EarlierTurn, NoteStore
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.actions.clicks import Click
from collmbo_bot.slack.actions.home import HomeSection
from collmbo_bot.slack.bot import SlackBot
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.inbound.transcript import Transcriber
from collmbo_bot.slack.lookups import all_messages, cause


class SlackPlaces:
    def __init__(self, slack: SlackBot) -> None:
        self._slack = slack
        self.has_only_members, self.is_public = slack.audiences.has_only_members, slack.audiences.is_public

    def is_internal(self, request: Request, turn_context: TurnContext) -> bool:
        if not turn_context.private and Origin.of(request).shared:
            return False
        return request.requester is None or self._slack.audiences.is_member(request.requester)

    def is_direct(self, channel: str) -> bool:
        return channel.startswith("D")

    def began_with_message(self, turn: EarlierTurn) -> bool:
        return turn.key.startswith(f"{turn.asked_in.partition(':')[0]}:{turn.at:.6f}")

    def questions(self, conversation: str, person: str, since: float) -> dict[float, str] | None:
        slack, (channel, _, thread) = self._slack, conversation.partition(":")
        read = partial(all_messages, slack.client, channel=channel, oldest=f"{since:.6f}", inclusive="true")
        try:
            found = read("conversations.replies", ts=thread) if thread else read("conversations.history")
        except SlackClientError as error:
            return {} if cause(error) == "thread_not_found" else None
        theirs = [message for message in slack.directory.messages(found) if message.person == person]
        words = Transcriber(slack.directory, theirs)
        return {float(message.ts): words.text(message.markup) for message in theirs}


class NoteList:
    def __init__(self, store: NoteStore, slack: SlackBot, secrets: Secrets) -> None:
        self._store, self._secrets, self._audiences, self._home = store, secrets, slack.audiences, slack.home
        self._access_check, self._ephemerals = slack.access_check, slack.ephemerals
        self.section = HomeSection(views.TITLE, lambda person: self._listing(person).home_blocks())

    def listen(self, app: App) -> None:
        for action in (views.LIST, views.PREVIOUS, views.NEXT):
            app.action(action)(self._turn_page)
        app.action(views.EDIT)(self._open_editor)
        app.action(views.DELETE)(self._delete)
        app.view(views.SAVE)(self._save)

    def _listing(self, person: Person) -> views.NoteListing:
        """Return their own notes, then the workspace's, then those of the channels that they are in."""
        labels, problems = {person.id: phrase("Only you")}, []
        try:
            if self._audiences.is_member(person.id):
                labels[WORKSPACE] = phrase("The whole workspace")
            if self._store.has_channel_notes():
                labels |= {id: f"#{name}" for id, name in self._audiences.channels_of(person.id).items()}
                problems += self._audiences.unlisted
        except NotAllowed as error:
            problems.append(str(error))
        order = {owner: position for position, owner in enumerate(labels)}
        notes = sorted(self._store.owned_by(labels), key=lambda note: (order[note.owner], -note.saved_at))
        missing = [phrase("Some notes may not be listed. {why}", why=why) for why in problems]
        return views.NoteListing(person, notes, labels, missing)

    def _turn_page(self, click: Click, body: Json) -> None:
        self._ephemerals.expect_modal(click)
        self._ephemerals.show(click, self._listing(self._person(body)).page(int(click.value)))

    def _open_editor(self, click: Click, body: Json) -> None:
        self._ephemerals.expect_modal(click)
        self._ephemerals.show(click, views.editor(self._changeable(click.value, self._person(body))))

    def _delete(self, click: Click, body: Json) -> None:
        person = self._person(body)
        page, note_id = click.value.split()
        try:
            self._store.delete(self._changeable(note_id, person).id)
        finally:
            self._home.refresh(person.id)
        if click.view:
            self._ephemerals.show(click, self._listing(person).page(int(page)))

    def _save(self, ack: Ack, body: Json) -> None:
        person, view = self._person(body), body["view"]
        try:
            note = self._changeable(view["private_metadata"], person)
            text = cleaned(self._secrets.mask(view["state"]["values"][views.TEXT][views.TEXT]["value"] or ""))
        except NotAllowed as refusal:
            # The form stays open, with what was typed.
            ack(response_action="errors", errors={views.TEXT: translate(str(refusal))})
            return
        self._store.edit(note.id, text, person.id)
        self._home.refresh(person.id)

    def _person(self, body: Json) -> Person:
        return self._access_check.admit_to_controls(
            body["user"]["id"], body["user"].get("team_id"), ""
        ).admitted()

    def _changeable(self, note_id: str, person: Person) -> Note:
        """Return the note, if they may still change it. A Home tab can be days old."""
        for note in self._listing(person).notes:
            if note.id == note_id and note.may_be_changed_by(person):
                return note
        raise NotAllowed(phrase("That note is gone, or you can no longer change it."))
