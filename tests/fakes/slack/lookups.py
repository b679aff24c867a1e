"""The Web API methods that read."""

import base64

from tests.fakes.slack.access import Refused, required
from tests.fakes.slack.directory import TEAM_ID

_CONVERSATION_TYPES = {
    "public_channel": ("channel", "channels"),
    "private_channel": ("group", "groups"),
    "mpim": ("mpim", "mpim"),
}


def flag(args, name):
    return args.get(name) in (True, "1", "true", "True")


def connections_open(slack, args):
    return {"url": slack.sockets.new_url()}


def auth_test(slack, args):
    team = {"url": "https://example.slack.com/", "team": "Example", "team_id": TEAM_ID}
    bot = {"user": slack.bot.name, "user_id": slack.bot.id, "bot_id": slack.bot.bot_id}
    return {**team, **bot, "is_enterprise_install": False}


def users_info(slack, args):
    slack.workspace.need("users:read")
    user = slack.workspace.find_user(args.get("user"))
    wire = user.wire()
    if flag(args, "include_locale"):
        wire["locale"] = user.locale
    if "users:read.email" in slack.scopes and not (user.bot_id or user.external):
        wire["profile"]["email"] = f"{user.name}@example.com"
    return {"user": wire}


def users_list(slack, args):
    slack.workspace.need("users:read")
    members = [user.wire() for user in slack.workspace.users.values() if user.team_id == TEAM_ID]
    return {"members": members, "response_metadata": {"next_cursor": ""}}


def bots_info(slack, args):
    slack.workspace.need("users:read")
    if args.get("bot") not in slack.workspace.bots:
        raise Refused("bot_not_found")
    return {"bot": {"id": args["bot"], "name": slack.workspace.bots[args["bot"]], "deleted": False}}


def usergroups_list(slack, args):
    slack.workspace.need("usergroups:read")
    groups = []
    for group in slack.workspace.groups.values():
        users = {"users": [user.id for user in group.users]} if flag(args, "include_users") else {}
        if flag(args, "include_disabled") or not group.disabled:
            names = {"id": group.id, "handle": group.handle, "name": group.handle}
            groups.append({**names, "date_delete": int(group.disabled), **users})
    return {"usergroups": groups}


def usergroups_users_list(slack, args):
    slack.workspace.need("usergroups:read")
    if args.get("usergroup") not in slack.workspace.groups:
        raise Refused("no_such_subteam")
    return {"users": [user.id for user in slack.workspace.groups[args["usergroup"]].users]}


def conversations_info(slack, args):
    channel = slack.workspace.find_channel(required(args, "channel"))
    slack.workspace.need(f"{channel.family}:read")
    return {"channel": channel.wire()}


def conversations_members(slack, args):
    channel = slack.workspace.find_channel(required(args, "channel"))
    slack.workspace.need(f"{channel.family}:read")
    people = [channel.user] if channel.user else channel.people
    return {"members": [user.id for user in (slack.workspace.users.values() if people is None else people)]}


def users_conversations(slack, args):
    """Of private ones, only those that the bot is in too."""
    user, kinds = slack.workspace.find_user(args.get("user") or slack.bot.id), []
    for name in args.get("types", "public_channel").split(","):
        kind, family = _CONVERSATION_TYPES[name]
        slack.workspace.need(f"{family}:read")
        kinds.append(kind)
    listed = (
        c for c in slack.workspace.channels.values() if c.kind in kinds and (c.member or c.kind == "channel")
    )
    theirs = [
        c.wire() for c in listed if (c.member if user is slack.bot else c.people is None or user in c.people)
    ]
    return {"channels": theirs, "response_metadata": {"next_cursor": ""}}


def sessions_set_status(slack, args):
    slack.workspace.need("assistant:write")
    channel = slack.workspace.find_channel(required(args, "channel_id"))
    if required(args, "thread_ts") not in channel.messages:
        raise Refused("thread_not_found")
    if (
        args.get("status") not in ("active", "processing", "suspended", "closed")
        or len(args.get("title", "")) > 200
    ):
        raise Refused("invalid_arguments")
    channel.sessions[args["thread_ts"]] = args["status"]


def conversations_open(slack, args):
    slack.workspace.need("im:write")
    user = slack.workspace.find_user(required(args, "users"))
    if user.bot_id:
        raise Refused("cannot_dm_bot")
    return {"channel": {"id": slack.workspace.dm_with(user).id}}


def conversations_history(slack, args):
    messages = reversed(_readable(slack, args).messages.values())
    top = [m for m in messages if not m.thread_ts or m.extras.get("subtype") == "thread_broadcast"]
    return _page(slack, args, top, default=100)


def conversations_replies(slack, args):
    channel = _readable(slack, args)
    root = channel.messages.get(required(args, "ts"))
    if root is None:
        raise Refused("thread_not_found")
    replies = [message for message in channel.threads.get(root.ts, ()) if not message.only_for]
    # The root leads every page, whatever the range and the cursor.
    return _page(slack, args, replies, default=1000, lead=[root])


def _readable(slack, args):
    channel = slack.workspace.find_channel(required(args, "channel"))
    slack.workspace.need(f"{channel.family}:history")
    if not channel.member:
        raise Refused("not_in_channel")
    return channel


def _page(slack, args, messages, default, lead=()):
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    edges = (oldest, latest) if flag(args, "inclusive") else ()
    messages = [m for m in messages if oldest < float(m.ts) < latest or float(m.ts) in edges]
    cursors = [base64.b64encode(f"next_ts:{m.ts}".encode()).decode() for m in messages]
    if args.get("cursor") and args["cursor"] not in cursors:
        raise Refused("invalid_cursor")
    start = cursors.index(args["cursor"]) if args.get("cursor") else 0
    end = start + min(int(args.get("limit") or 0) or default, slack.page_size)
    with_metadata = flag(args, "include_all_metadata")
    page = {"messages": [m.wire(with_metadata) for m in (*lead, *messages[start:end])]}
    if end >= len(messages):
        return {**page, "has_more": False}
    return {**page, "has_more": True, "response_metadata": {"next_cursor": cursors[end]}}


METHODS = {
    "apps.connections.open": connections_open,
    "auth.test": auth_test,
    "users.info": users_info,
    "users.list": users_list,
    "users.conversations": users_conversations,
    "bots.info": bots_info,
    "usergroups.list": usergroups_list,
    "usergroups.users.list": usergroups_users_list,
    "conversations.info": conversations_info,
    "conversations.members": conversations_members,
    "agents.sessions.setStatus": sessions_set_status,
    "conversations.open": conversations_open,
    "conversations.history": conversations_history,
    "conversations.replies": conversations_replies,
}
