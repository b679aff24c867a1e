"""The Slack app's manifest. Imports nothing heavy: `collmbo manifest` must be instant."""

import json
from typing import Any
from urllib.parse import quote

COMMAND = "/collmbo"

# Each scope, and what is off without it.
SCOPES = {
    "chat:write": "answering",
    "channels:history": "conversations in public channels",
    "groups:history": "conversations in private channels",
    "im:history": "direct messages",
    "mpim:history": "group direct messages",
    "users:read": "telling members from guests, and so names, and tools for anyone not in ADMIN_USERS or ALLOWED_USERS",
    "files:write": "posting the images and files that tools return",
    "app_mentions:read": "answering the mention that invites the bot to a channel",
    "channels:read": "names of linked channels",
    "usergroups:read": "user groups in POLICY and ALLOWED_USERS",
    "commands": f"the {COMMAND} command",
}
EVENTS = (
    "app_home_opened",
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)


def manifest(name: str = "Collmbo") -> dict[str, Any]:
    command = {
        "command": COMMAND,
        "description": "Freeze, grants, usage and servers' prompts",
        "usage_hint": "help | freeze | unfreeze | grants | usage | prompts",
    }
    return {
        "display_information": {"name": name, "description": "Answers with your model and your MCP tools."},
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": name, "always_online": True},
            "slash_commands": [command],
        },
        "oauth_config": {"scopes": {"bot": sorted(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS)},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def creation_link(name: str = "Collmbo") -> str:
    """Opens Slack's "create an app" dialog with the manifest filled in."""
    packed = json.dumps(manifest(name), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(packed, safe='')}"
