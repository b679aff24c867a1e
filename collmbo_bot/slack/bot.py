"""The Slack surface, put together: the tokens, the listeners and the connection."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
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
from collmbo_bot.core.tools import Json, Toolbox
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speak
from collmbo_bot.settings import Settings
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages, note_modal
from collmbo_bot.slack.actions.commands import Commands, Subcommand, guide
from collmbo_bot.slack.actions.freeze import FreezeSwitch
from collmbo_bot.slack.actions.grants import GrantActions
from collmbo_bot.slack.actions.home import Home, HomeSection
from collmbo_bot.slack.actions.prompts import PromptActions
from collmbo_bot.slack.actions.questions import QuestionActions
from collmbo_bot.slack.actions.schedules import ScheduleList
from collmbo_bot.slack.actions.shares import Answers, ShareActions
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
from collmbo_bot.slack.manifest import AGENT_SCOPE, COMMAND
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.outlet import SlackOutlet
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.people.groups import Groups
from collmbo_bot.slack.people.read_permissions import ReadPermissions
from collmbo_bot.slack.read_tools import ReadTools
from collmbo_bot.slack.sessions import Sessions
from collmbo_bot.slack.surface import SlackSurface
from collmbo_bot.slack.views import status
from collmbo_bot.slack.views.approval_cards import pending_list
from collmbo_bot.slack.views.cards import Card

if TYPE_CHECKING:
    from collmbo_bot.features.schedules.agenda import Agenda
    from collmbo_bot.guard.controls import Controls

log = logging.getLogger(__name__)

# Slack's address for a connection soon expires.
URL_SECONDS = 10
TRY_AGAIN = phrase("Something went wrong, and your click may not have counted. Please try again in a moment.")


class SlackBot:
    def __init__(
        self,
        settings: Settings,
        secrets: Secrets,
        ruled_groups: Collection[str],
        channels: Channels | None = None,
    ) -> None:
        """Raises SetupError unless Slack accepts both tokens. `ruled_groups` are those that the policy names."""
        allow_lists = AllowLists.of(settings)
        bot_token, self._app_token = settings.require("slack_bot_token"), settings.require("slack_app_token")
        secrets.add(bot_token, self._app_token)
        self._secrets = secrets
        self._client = SlackClient(bot_token, settings.slack_api_url)
        with ThreadPoolExecutor(1) as beside:
            url = beside.submit(socket_url, self._client, self._app_token)
            self._installed = installation(self._client)
            self._url, self._url_at = url.result(), time.monotonic()
        for warning in self._installed.warnings:
            log.warning("%s", warning)
        me = self._installed.me
        self._directory = directory = Directory(
            self._client, me, self._installed.scopes, settings.admin_users, locales=settings.use_slack_locale
        )
        groups = Groups(self._client, allow_lists.groups.union(ruled_groups))
        self._access_check = AccessCheck(allow_lists, directory, groups, ruled_groups)
        self._background_tasks = BackgroundTasks()
        self._ephemerals = EphemeralMessages(self._client, self._background_tasks)
        self._connection: SocketConnection | None = None
        client, scopes = self._client, self._installed.scopes
        sender = Sender(client, language=directory.language)
        self._sessions = Sessions(
            client, self._background_tasks, directory.language, enabled=AGENT_SCOPE in scopes
        )
        self.surface = SlackSurface(
            me,
            directory,
            self._access_check,
            sender,
            self._ephemerals,
            self._sessions,
            channels or {},
            secrets,
        )
        self.outlet = SlackOutlet(client, sender)
        self.shows_files = "files:write" in scopes
        self.tools = ReadTools(client, me, directory, ReadPermissions(client, directory, allow_lists)).tools(
            scopes
        )

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.connected

    def connect(
        self,
        turn_service: TurnService,
        controls: Controls,
        toolbox: Callable[[], Toolbox],
        statuses: status.Statuses,
        accounts: Callable[[], Accounts],
        answers: Answers,
        agenda: Agenda | None = None,
    ) -> None:
        """Returns once events can arrive. Raises SetupError. `toolbox` and `accounts` may wait for start-up."""
        client, me, background_tasks = self._client, self._installed.me, self._background_tasks
        access_check, ephemerals = self._access_check, self._ephemerals
        app = self._app()
        stops = StopActions(turn_service, access_check, ephemerals, self._sessions)
        self.surface.quiet_threads = QuietThreads(turn_service)
        intake = MessageListener(
            client, me, turn_service, self.surface, background_tasks, stops, self._directory.is_person
        )
        for event in ("message", "app_mention"):
            app.event(event)(intake.take)
        home = Home(client, access_check, background_tasks)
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
        schedules = [ScheduleList(agenda, access_check, home, ephemerals)] if agenda else []
        subcommands += [each.subcommand for each in schedules]
        listed = subcommands if "commands" in self._installed.scopes else []
        home.sections = [
            freeze.section,
            HomeSection(
                phrase("Waiting for a decision"), lambda person: pending_list(turn_service.awaiting(person))
            ),
            HomeSection(phrase("Servers"), lambda _: status.servers(statuses(), controls.gate.policy)),
            sign_ins.section,
            *(each.section for each in schedules),
            grants.section,
            HomeSection(phrase("Usage today"), lambda person: status.usage(controls, person)),
            HomeSection(phrase("Guide"), lambda _: guide(me, COMMAND, listed).blocks),
        ]
        for listen in (
            home.listen,
            freeze.listen,
            grants.listen,
            prompts.listen,
            stops.listen,
            sign_ins.listen,
        ):
            listen(app)
        for each in schedules:
            each.listen(app)
        ShareActions(turn_service, answers, self.surface, access_check, ephemerals).listen(app)
        Commands(me, access_check, background_tasks, subcommands).listen(app)
        VoteActions(turn_service, controls, statuses, access_check, ephemerals).listen(app)
        QuestionActions(turn_service, ephemerals).listen(app)
        fresh = time.monotonic() - self._url_at < URL_SECONDS
        self._connection = SocketConnection(app, self._app_token, client)
        self._connection.open(self._url if fresh else socket_url(client, self._app_token))

    def close(self) -> None:
        """Take nothing more in. Turns that are under way can still read and reply."""
        if connection := self._connection:
            self._connection = None
            connection.close()

    def release(self) -> None:
        """Close the kept connections, once no turn is left."""
        self._background_tasks.close()
        self._client.close()

    def _app(self) -> App:
        me = self._installed.me
        authorized = AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user)
        # Below this level, Bolt and the SDK log whole messages.
        quiet = logging.getLogger("slack_bolt")
        quiet.setLevel(logging.ERROR)
        app = App(
            name="collmbo",
            logger=quiet,
            # Listeners use our pooled client. With no token here, Bolt makes no calls of its own.
            client=WebClient(base_url=self._client.base_url),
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
        app.use(self._address)
        app.error(self._failed)
        return app

    def _address(self, context: BoltContext, next_: Callable[[], None]) -> None:
        """Whatever answers a request, errands included, is in the language of the person behind it."""
        speak(lambda: self._access_check.language(context.user_id))
        next_()

    def _failed(self, error: Exception, body: Json) -> BoltResponse:
        if isinstance(error, BoltUnhandledRequestError):
            return BoltResponse(status=200)
        if isinstance(error, NotAllowed):
            if body.get("type") == "view_submission":
                return BoltResponse(
                    status=200, body={"response_action": "update", "view": note_modal(str(error))}
                )
            self._ephemerals.tell(Click.of(body), str(error))
            return BoltResponse(status=200)
        if isinstance(error, StoreError | SlackClientError):
            log.warning("Could not take in a request from Slack. %s", error)
        else:
            log.error("Could not take in a request from Slack.", exc_info=error)
        if body.get("type") == "block_actions":
            self._ephemerals.tell(Click.of(body), TRY_AGAIN)
            return BoltResponse(status=200)
        # Unacknowledged, an event is delivered again, and a form stays open with what was typed.
        return BoltResponse(status=500)
