"""The Slack app's manifest. Imports nothing heavy: `collmbo manifest` must be instant."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

COMMAND = "/collmbo"
STOP_SHORTCUT, DETAILS_SHORTCUT = "stop", "details"

# Each scope, and what follows without it.
SCOPES = {
    "chat:write": "it cannot answer",
    "channels:history": "it cannot follow conversations in public channels",
    "groups:history": "it cannot follow conversations in private channels",
    "im:history": "it cannot read direct messages",
    "mpim:history": "it cannot read group direct messages",
    "users:read": (
        "nobody gets tools unless ADMIN_USERS or ALLOWED_USERS names them: it cannot tell members from guests. "
        "Nor does it know people's names, or who the workspace's admins are"
    ),
    "files:write": "it cannot post files, charts or the images that tools return",
    "files:read": "it cannot read attached files",
    "im:write": "it cannot move a request that uses a personal server into a DM",
    "app_mentions:read": "it misses the mention that invites it to a channel",
    "channels:read": "it cannot name or read other channels, post for people, or use the workspace's notes in channels",
    "groups:read": "it cannot read other private channels, post for people in one, or use the workspace's notes there",
    "mpim:read": "it cannot read linked messages of group direct messages, or use the workspace's notes there",
    "usergroups:read": "POLICY and ALLOWED_USERS cannot name user groups",
    "commands": f"there is no {COMMAND} command, and no Stop in a message's menu",
}
EVENTS = (
    "app_home_opened",
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)
# Slack gives it to an app that is declared as an agent.
AGENT_SCOPE = "assistant:write"
NAME = "Collmbo"
DESCRIPTION = "Answers with your model and your MCP tools."
SUGGESTED_PROMPTS = {
    "What can you do?": "What can you do with the tools that you have?",
    "Catch me up": "Summarise what we talked about in the last three days.",
    "できること": "使えるツールで何ができるか教えてください。",
    "これまでのまとめ": "この3日間に話した内容をまとめてください。",
}


def manifest(
    *, agent: bool = False, scopes: Iterable[str] = (), events: Iterable[str] = ()
) -> dict[str, Any]:
    """Build it, with the features' scopes and events. Agent apps need a plan that has them, and shut out guests."""
    if agent:
        scopes, events = [*scopes, AGENT_SCOPE], [*events, "agent_session_stopped"]
    prompts = [{"title": title, "message": message} for title, message in SUGGESTED_PROMPTS.items()]
    pane = {"agent_view": {"agent_description": DESCRIPTION, "suggested_prompts": prompts}} if agent else {}
    command = {
        "command": COMMAND,
        "description": "Freeze, grants, usage, schedules and servers' prompts",
        "usage_hint": "help | freeze | unfreeze | grants | usage | prompts | schedules",
    }
    stop = {
        "type": "message",
        "callback_id": STOP_SHORTCUT,
        "name": "Stop / 停止",
        "description": "Stop the answer in this thread",
    }
    details = {
        "type": "message",
        "callback_id": DETAILS_SHORTCUT,
        "name": "Details / 詳細",
        "description": "See how your answer came about, and its cost",
    }
    return {
        "display_information": {"name": NAME, "description": DESCRIPTION},
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": NAME, "always_online": True},
            "slash_commands": [command],
            "shortcuts": [stop, details],
            **pane,
        },
        "oauth_config": {"scopes": {"bot": sorted({*SCOPES, *scopes})}},
        "settings": {
            "event_subscriptions": {"bot_events": list(dict.fromkeys([*EVENTS, *events]))},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def creation_link(filled: dict[str, Any]) -> str:
    """Opens Slack's "create an app" dialog with the manifest filled in."""
    packed = json.dumps(filled, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(packed, safe='')}"
