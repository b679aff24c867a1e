"""What an app may do, and how often."""

import math
import time
from collections import defaultdict, deque

# The manifest of iwamot/collmbo, which existing installations have.
MINIMAL_SCOPES = frozenset(
    {"channels:history", "groups:history", "im:history", "mpim:history", "im:write", "users:read"}
    | {"chat:write", "chat:write.public", "files:read", "files:write"}
)
MINIMAL_EVENTS = frozenset(
    {"app_home_opened", "message.channels", "message.groups", "message.im", "message.mpim"}
)
ALL_SCOPES = (
    MINIMAL_SCOPES
    | {"channels:read", "groups:read", "im:read", "mpim:read", "usergroups:read", "users:read.email"}
    | {"app_mentions:read", "commands", "reactions:read"}
)
ALL_EVENTS = MINIMAL_EVENTS | {"app_mention", "reaction_added", "member_joined_channel"}

CALLS_A_MINUTE = {
    **dict.fromkeys(["chat.startStream", "chat.stopStream", "usergroups.list", "usergroups.users.list"], 20),
    **dict.fromkeys(["chat.update", "chat.delete", "bots.info"], 50),
    **dict.fromkeys([f"conversations.{name}" for name in ("info", "history", "replies", "open")], 50),
    **dict.fromkeys(["chat.appendStream", "chat.postEphemeral", "users.info"], 100),
    **dict.fromkeys(["files.getUploadURLExternal", "files.completeUploadExternal"], 100),
    **dict.fromkeys([f"views.{name}" for name in ("open", "update", "push", "publish")], 100),
    "assistant.threads.setStatus": 600,
}
# Slack publishes "one a second for each channel, with short bursts", and no size for a burst.
POST_BURST = 3


class Refused(Exception):
    """Slack's `ok: false`."""

    def __init__(self, error, detail=None, **fields):
        super().__init__(error, detail)
        self.body = {"ok": False, "error": error, **fields}
        if detail:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {detail}"]}


def required(args, name):
    if args.get(name) in (None, ""):
        raise Refused("invalid_arguments", f"missing required field: {name}")
    return args[name]


class Quotas:
    def __init__(self):
        self._recent = defaultdict(deque)

    def take(self, method, channel):
        """Count a call and return 0, or return the seconds for its Retry-After."""
        if method == "chat.postMessage":
            key, limit, window = (method, channel), POST_BURST, POST_BURST
        else:
            key, limit, window = method, CALLS_A_MINUTE.get(method, math.inf), 60
        now, recent = time.monotonic(), self._recent[key]
        while recent and recent[0] <= now - window:
            recent.popleft()
        if len(recent) >= limit:
            return math.ceil(recent[0] + window - now)
        recent.append(now)
        return 0
