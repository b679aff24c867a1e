"""The Slack surface, put together: the tokens, the listeners and the connection."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from slack_bolt import App, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError
from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Desk
from collmbo_bot.core.tools import Json, Toolbox
from collmbo_bot.settings import Settings
from collmbo_bot.slack.checks import installation, socket_url
from collmbo_bot.slack.clicks import Click, Whispers
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.commands import Commands
from collmbo_bot.slack.connection import Connection
from collmbo_bot.slack.directory import Directory
from collmbo_bot.slack.errands import Errands
from collmbo_bot.slack.intake import Intake
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.prompts import Prompts
from collmbo_bot.slack.questions import Questions
from collmbo_bot.slack.surface import SlackSurface
from collmbo_bot.slack.votes import Votes

log = logging.getLogger(__name__)

# Slack's address for a connection soon expires.
URL_SECONDS = 10
TRY_AGAIN = "Something went wrong, and your click may not have counted. Please try again in a moment."


class SlackBot:
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        """Raises SetupError unless Slack accepts both tokens."""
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
        self._directory = Directory(self._client, me, self._installed.scopes, settings.admin_users)
        self._errands = Errands()
        self._connection: Connection | None = None
        self.surface = SlackSurface(self._client, me, self._directory, Sender(self._client))

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.connected

    def connect(self, desk: Desk, toolbox: Callable[[], Toolbox]) -> None:
        """Returns once events can arrive. Raises SetupError."""
        client, me, directory, errands = self._client, self._installed.me, self._directory, self._errands
        app = self._app()
        intake = Intake(client, me, desk, self.surface, errands)
        for event in ("message", "app_mention"):
            app.event(event)(intake.take)
        prompts = Prompts(client, toolbox, directory, errands, self._secrets)
        subcommands = [prompts.subcommand] if "commands" in self._installed.scopes else []
        prompts.listen(app)
        Commands(client, me, directory, errands, subcommands).listen(app)
        Votes(client, desk, directory, errands).listen(app)
        Questions(desk, Whispers(client, errands)).listen(app)
        fresh = time.monotonic() - self._url_at < URL_SECONDS
        self._connection = Connection(app, self._app_token, client)
        self._connection.open(self._url if fresh else socket_url(client, self._app_token))

    def close(self) -> None:
        """Take nothing more in. Turns that are under way can still read and reply."""
        if connection := self._connection:
            self._connection = None
            connection.close()
        self._errands.close()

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
        app.error(self._failed)
        return app

    def _failed(self, error: Exception, body: Json) -> BoltResponse:
        if isinstance(error, BoltUnhandledRequestError):
            return BoltResponse(status=200)
        if isinstance(error, StoreError | SlackClientError):
            log.warning("Could not take in a request from Slack. %s", error)
        else:
            log.error("Could not take in a request from Slack.", exc_info=error)
        if body.get("type") == "block_actions":
            Whispers(self._client, self._errands).tell(Click.of(body), TRY_AGAIN)
            return BoltResponse(status=200)
        # Unacknowledged, an event is delivered again, and a form stays open with what was typed.
        return BoltResponse(status=500)
