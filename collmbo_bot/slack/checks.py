"""Checks the two tokens and the scopes, at start-up and for `collmbo doctor`."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.settings import Settings, SetupError
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.inbound.messages import Identity
from collmbo_bot.slack.lookups import cause, look_up
from collmbo_bot.slack.manifest import SCOPES

_BOT_ADVICE = "Install the app, and copy the Bot User OAuth Token from OAuth & Permissions."
_ROTATING = (
    "SLACK_BOT_TOKEN: this token is of an app with token rotation, and expires in 12 hours. Slack cannot turn "
    "rotation off, so create a new app with `collmbo manifest`, and use its token (xoxb-…)."
)
_APP_ADVICE = (
    "Turn Socket Mode on, and make an app-level token with connections:write under Basic Information."
)
_MISMATCH = "SLACK_APP_TOKEN and SLACK_BOT_TOKEN are of different apps. Copy both from the same one."


@dataclass(frozen=True)
class Installation:
    """What Slack says of the bot's token."""

    me: Identity
    workspace: str
    scopes: frozenset[str]
    # Each scope that the bot would use, and what follows without it.
    wanted: Mapping[str, str]

    @property
    def warnings(self) -> list[str]:
        return [
            f"The Slack app lacks the {scope} scope, so {loss}. "
            "Add it under OAuth & Permissions, and reinstall the app."
            for scope, loss in self.wanted.items()
            if scope not in self.scopes
        ]


@dataclass(frozen=True)
class Finding:
    """One line of a check's report."""

    subject: str
    level: Literal["ok", "warning", "error"]
    # With advice, unless all is well.
    text: str


def installation(client: SlackClient, wanted: Mapping[str, str] = SCOPES) -> Installation:
    """Whose the bot token is, and what it may do. Raises SetupError."""
    if (client.token or "").startswith("xoxe"):
        raise SetupError(_ROTATING)
    try:
        found = client.auth_test()
    except SlackClientError as error:
        raise _refusal("SLACK_BOT_TOKEN", _BOT_ADVICE, client, error) from None
    if not found["bot_id"]:
        raise SetupError(f"SLACK_BOT_TOKEN: this is not a bot's token. {_BOT_ADVICE}")
    me = Identity(found["user_id"], found["bot_id"], found["user"], found["team_id"], found["enterprise_id"])
    # A proxy may drop the header. Slack then refuses whatever is not allowed, call by call.
    granted = found.headers.get("x-oauth-scopes")
    scopes = frozenset(wanted if granted is None else map(str.strip, granted.split(",")))
    return Installation(me, found["team"], scopes, wanted)


def socket_url(client: SlackClient, app_token: str) -> str:
    """An address for one Socket Mode connection. Raises SetupError."""
    try:
        return str(client.apps_connections_open(app_token=app_token)["url"])
    except SlackClientError as error:
        raise _refusal("SLACK_APP_TOKEN", _APP_ADVICE, client, error) from None


def diagnose(settings: Settings, wanted: Mapping[str, str] = SCOPES) -> list[Finding]:
    """Opens no Socket Mode connection, which would take events away from a running bot."""
    with closing(SlackClient(settings.slack_bot_token or "", settings.slack_api_url)) as client:
        try:
            settings.require("slack_bot_token")
            found = installation(client, wanted)
        except SetupError as error:
            return [Finding("Slack bot token", "error", str(error)), _app_finding(settings, client, None)]
        level: Literal["warning", "error"] = "warning" if "chat:write" in found.scopes else "error"
        scopes = [Finding("Slack scopes", level, warning) for warning in found.warnings]
        return [
            Finding("Slack bot token", "ok", f"@{found.me.name} in {found.workspace}"),
            *(scopes or [Finding("Slack scopes", "ok", "All are granted.")]),
            _app_finding(settings, client, found.me.bot),
        ]


def _app_finding(settings: Settings, client: SlackClient, bot: str | None) -> Finding:
    try:
        url = socket_url(client, settings.require("slack_app_token"))
    except SetupError as error:
        return Finding("Slack app token", "error", str(error))
    with suppress(SlackClientError):
        app = bot and look_up(client, "bots.info", bot=bot)["bot"].get("app_id")
        if app and "app_id=" in url and f"app_id={app}" not in url:
            return Finding("Slack app token", "error", _MISMATCH)
    return Finding("Slack app token", "ok", "Socket Mode is available.")


def _refusal(setting: str, advice: str, client: SlackClient, error: SlackClientError) -> SetupError:
    if isinstance(error, SlackApiError) and cause(error) != "ratelimited":
        return SetupError(f"{setting}: Slack refused it ({cause(error)}). {advice}")
    return SetupError(
        f"SLACK_API_URL: cannot reach Slack at {urlsplit(client.base_url).hostname} ({cause(error)}). "
        "Check the network, any proxy and this setting."
    )
