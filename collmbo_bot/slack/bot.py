"""The Slack surface, put together: the tokens, the listeners and the connection."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from slack_bolt import App, BoltContext, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError
from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.accounts import Accounts
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.toolbox import Toolbox
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speak
from collmbo_bot.settings import Settings
from collmbo_bot.slack.actions.clicks import TRY_AGAIN, Click, EphemeralMessages
from collmbo_bot.slack.actions.commands import Commands, Subcommand, guide
from collmbo_bot.slack.actions.freeze import FreezeSwitch
from collmbo_bot.slack.actions.grants import GrantActions
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.actions.prompts import PromptActions
from collmbo_bot.slack.actions.questions import QuestionActions
from collmbo_bot.slack.actions.shares import ShareActions
from collmbo_bot.slack.actions.sign_ins import SignInActions
from collmbo_bot.slack.actions.stops import StopActions
from collmbo_bot.slack.actions.votes import VoteActions
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.channels import Channels
from collmbo_bot.slack.checks import installation, socket_url
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.connection import SocketConnection
from collmbo_bot.slack.inbound.listener import MessageListener
from collmbo_bot.slack.inbound.quiet_threads import QuietThreads
from collmbo_bot.slack.lookups import cause, direct_channel
from collmbo_bot.slack.manifest import COMMAND, SCOPES
from collmbo_bot.slack.outbound.announcer import Announcer
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.audiences import Audiences
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.people.groups import Groups
from collmbo_bot.slack.people.mentions import Mentions
from collmbo_bot.slack.people.read_permissions import ReadPermissions
from collmbo_bot.slack.surface import SlackSurface
from collmbo_bot.slack.views import status
from collmbo_bot.slack.views.approval_cards import pending_list
from collmbo_bot.slack.views.blocks import note_modal
from collmbo_bot.slack.views.cards import Card

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls
    from collmbo_bot.store.announcements import AnnouncementStore

log = logging.getLogger(__name__)

# Slack's address for a connection soon expires.
URL_SECONDS = 10
_CLICKS = ("block_actions", "message_action")


@dataclass(frozen=True)
class SlackViews:
    """What a feature adds to the Slack app."""

    sections: Sequence[HomeSection] = ()
    subcommands: Sequence[Subcommand] = ()
    # Each registers listeners for buttons and modals.
    actions: Sequence[Callable[[App], None]] = ()
    # By type, such as "message" or "reaction_added". Each gets the request's body before Slack is told that it
    # arrived, so it must be quick. If one raises, Slack delivers the event again, to all of them.
    events: Mapping[str, Callable[[Json], None]] = field(default_factory=dict)


class SlackBot:
    """The Slack app. Its public parts are there for features to use."""

    def __init__(
        self,
        settings: Settings,
        secrets: Secrets,
        ruled_groups: Callable[[], frozenset[str]],
        channels: Callable[[], Channels] = dict,
        wanted_scopes: Mapping[str, str] = SCOPES,
    ) -> None:
        """Raises SetupError unless Slack accepts both tokens. `ruled_groups` are those that the policy names."""
        allow_lists = AllowLists.of(settings)
        bot_token, self._app_token = settings.require("slack_bot_token"), settings.require("slack_app_token")
        secrets.add(bot_token, self._app_token)
        self._secrets = secrets
        self.client = SlackClient(bot_token, settings.slack_api_url)
        with ThreadPoolExecutor(1) as beside:
            url = beside.submit(socket_url, self.client, self._app_token)
            self.installed = installation(self.client, wanted_scopes)
            self._url, self._url_at = url.result(), time.monotonic()
        for warning in self.installed.warnings:
            log.warning("%s", warning)
        client, scopes = self.client, self.installed.scopes
        directory = Directory(client, self.installed, settings.admin_users, locales=settings.use_slack_locale)
        groups = Groups(client, allow_lists.groups.union(ruled_groups()))
        self.directory = directory
        self.access_check = AccessCheck(allow_lists, directory, groups, ruled_groups)
        self.background_tasks = BackgroundTasks()
        self.ephemerals = EphemeralMessages(client, self.background_tasks, directory.known_language)
        self.home = Home(client, self.access_check, self.background_tasks)
        self._connection: SocketConnection | None = None
        self._sender = Sender(client, language=directory.language)
        self._card_changed = threading.Event()
        self.surface = SlackSurface(
            self.installed, directory, self.access_check, self._sender, self.ephemerals, channels, secrets
        )
        self.mentions = Mentions(client)
        self.shows_files = "files:write" in scopes
        self.audiences = Audiences(client, directory, allow_lists, scopes)
        self.read_permissions = ReadPermissions(client, directory, allow_lists)

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.connected

    def tell_admins(self, text: str) -> None:
        """Send each admin a direct message, in their own language."""
        for admin in self.directory.admins():
            try:
                self._sender.notice(Destination(direct_channel(self.client, admin), user=admin), text)
            except SlackClientError as error:
                log.warning("Could not write to the admin %s: %s", admin, cause(error))

    def announcer(self, store: AnnouncementStore) -> Announcer:
        """Return what brings cards to their approvers. It hears of each card that is posted from now on."""
        announcer = Announcer(
            self.client, store, self.access_check.approvers, self.directory.language, self._card_changed
        )
        self._sender.on_card = announcer.shown
        return announcer

    def connect(
        self,
        turn_service: TurnService,
        controls: Controls,
        toolbox: Callable[[], Toolbox],
        statuses: status.Statuses,
        accounts: Callable[[], Accounts],
        features: Sequence[SlackViews] = (),
    ) -> None:
        """Returns once events can arrive. Raises SetupError. `toolbox` and `accounts` may wait for start-up."""
        client, me, background_tasks = self.client, self.installed.me, self.background_tasks
        access_check, ephemerals, home = self.access_check, self.ephemerals, self.home
        app = self._app()
        stops = StopActions(turn_service, access_check, ephemerals)
        self.surface.quiet_threads = QuietThreads(turn_service)
        messages = MessageListener(
            client, self.directory, turn_service, self.surface, background_tasks, stops
        )
        # Features first, so that one can store its own turn under a mention's key.
        heard = [
            *(each.events for each in features),
            dict.fromkeys(("message", "app_mention"), messages.take),
        ]

        def hear(body: Json, event: Json) -> None:
            for listeners in heard:
                if listen := listeners.get(event["type"]):
                    listen(body)

        # Bolt tries its listeners in order, so messages come first, and runs only the first that matches.
        for event in dict.fromkeys(event for each in reversed(heard) for event in each):
            app.event(event)(hear)
        freeze = FreezeSwitch(controls, access_check, home)
        grants = GrantActions(controls, statuses, access_check, home, ephemerals)
        prompts = PromptActions(toolbox, access_check, ephemerals, self._secrets)
        sign_ins = SignInActions(accounts, statuses, turn_service, access_check, home, ephemerals)
        usage = Subcommand(
            "usage",
            phrase("Show today's tokens and cost."),
            lambda asked: Card(phrase("Usage"), status.usage(controls, asked.person)),
        )
        subcommands = [*freeze.subcommands, grants.subcommand, usage, prompts.subcommand]
        subcommands += [subcommand for each in features for subcommand in each.subcommands]
        listed = subcommands if "commands" in self.installed.scopes else []
        home.sections = [
            freeze.section,
            HomeSection(
                phrase("Waiting for a decision"),
                lambda person: pending_list(turn_service.awaiting(person), person.id),
            ),
            HomeSection(phrase("Servers"), lambda _: status.servers(statuses(), controls.gate.policy)),
            sign_ins.section,
            *(section for each in features for section in each.sections),
            grants.section,
            HomeSection(phrase("Usage today"), lambda person: status.usage(controls, person)),
            HomeSection(phrase("Guide"), lambda _: guide(me, COMMAND, listed).blocks),
        ]
        language = self.directory.language
        votes = VoteActions(
            turn_service, controls, statuses, access_check, ephemerals, language, self._card_changed.set
        )
        shares = ShareActions(turn_service, access_check, ephemerals)
        questions = QuestionActions(turn_service, ephemerals)
        commands = Commands(me, access_check, background_tasks, subcommands)
        for own in (home, freeze, grants, prompts, stops, sign_ins, votes, shares, questions):
            own.listen(app)
        for listen in (*(listen for each in features for listen in each.actions), commands.listen):
            listen(app)
        fresh = time.monotonic() - self._url_at < URL_SECONDS
        self._connection = SocketConnection(
            app,
            self._app_token,
            client,
            on_event=self.surface.known_threads.hear,
            language=self.directory.known_language,
        )
        self._connection.open(self._url if fresh else socket_url(client, self._app_token))

    def close(self) -> None:
        """Take nothing more in. Turns that are under way can still read and reply."""
        if connection := self._connection:
            self._connection = None
            connection.close()

    def release(self) -> None:
        """Close the kept connections, once no turn is left."""
        self.background_tasks.close()
        self.client.close()

    def _app(self) -> App:
        me = self.installed.me
        authorized = AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user)
        # Below this level, Bolt and the SDK log whole messages.
        quiet = logging.getLogger("slack_bolt")
        quiet.setLevel(logging.ERROR)
        app = App(
            name="collmbo",
            logger=quiet,
            # Listeners use our pooled client. With no token here, Bolt makes no calls of its own.
            client=WebClient(base_url=self.client.base_url),
            authorize=lambda: authorized,
            # A listener runs before the acknowledgement, and one that raises withholds it.
            process_before_response=True,
            raise_error_for_unhandled_request=True,
            # A prompt comes back as the bot's own post.
            ignoring_self_events_enabled=False,
            # Socket Mode requests are not signed.
            request_verification_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        app.use(self._prepare)
        app.error(self._failed)
        return app

    def _prepare(self, context: BoltContext, body: Json, next_: Callable[[], None]) -> None:
        """Acknowledge the request unless its listener raises or answers otherwise, and offer it the `click`."""
        context.ack()
        if body.get("type") in _CLICKS:
            context["click"] = Click.of(body)
        # Whatever answers a request, background tasks included, is in the language of the person behind it.
        speak(lambda: self.directory.language(context.user_id))
        next_()

    def _failed(self, error: Exception, body: Json) -> BoltResponse:
        if isinstance(error, BoltUnhandledRequestError):
            return BoltResponse(status=200)
        if isinstance(error, NotAllowed):
            if body.get("type") == "view_submission":
                return BoltResponse(
                    status=200,
                    body={"response_action": "update", "view": note_modal(phrase("Sorry"), str(error))},
                )
            self.ephemerals.tell(Click.of(body), str(error))
            return BoltResponse(status=200)
        if isinstance(error, StoreError | SlackClientError):
            log.warning("Could not take in a request from Slack. %s", error)
        else:
            log.error("Could not take in a request from Slack.", exc_info=error)
        if body.get("type") in _CLICKS:
            self.ephemerals.tell(Click.of(body), TRY_AGAIN)
            return BoltResponse(status=200)
        # Unacknowledged, an event is delivered again, and a form stays open with what was typed.
        return BoltResponse(status=500)
