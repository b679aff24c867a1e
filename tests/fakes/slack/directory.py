"""People, groups and channels."""

import time
from dataclasses import dataclass, field

TEAM_ID = "T0HOME"
OTHER_TEAM_ID = "T0PARTNER"
STATUS_SECONDS = 120
APP_ID = "A0COLLMBO"


@dataclass(eq=False)
class User:
    id: str
    name: str
    guest: bool = False
    external: bool = False
    stranger: bool = False  # External, and in no channel that the app is in.
    admin: bool = False
    deleted: bool = False
    bot_id: str | None = None
    tz: str = "Asia/Tokyo"
    locale: str = "en-US"

    @property
    def team_id(self):
        return OTHER_TEAM_ID if self.external or self.stranger else TEAM_ID

    def brief(self):
        return {"id": self.id, "username": self.name, "name": self.name, "team_id": self.team_id}

    def wire(self):
        return {
            "id": self.id,
            "team_id": self.team_id,
            "name": self.name,
            "real_name": self.name,
            "deleted": self.deleted,
            "tz": self.tz,
            "is_admin": self.admin,
            "is_owner": False,
            "is_stranger": self.stranger,
            "is_restricted": self.guest,
            "is_ultra_restricted": False,
            "is_bot": self.bot_id is not None,
            "profile": {"display_name": "" if self.bot_id else self.name, "real_name": self.name},
        }


@dataclass(eq=False)
class Group:
    id: str
    handle: str
    users: list
    disabled: bool = False


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    kind: str = "channel"  # As an event's `channel_type`: channel, group, im or mpim.
    shared: bool = False
    member: bool = True
    archived: bool = False
    user: User | None = None
    people: list | None = None  # Who is in it; None for everyone.
    # Slack's own, such as {"posting_restricted_to": {"type": ["admin"]}}.
    properties: dict = field(default_factory=dict)
    messages: dict = field(default_factory=dict, repr=False)
    # By thread_ts; the top level is under None. Ephemeral messages are among them.
    threads: dict = field(default_factory=dict, repr=False)
    # Each agent session's status, by thread_ts.
    sessions: dict = field(default_factory=dict, repr=False)
    # Each thread's status line with the monotonic time at which it was set, by thread_ts.
    statuses: dict = field(default_factory=dict, repr=False)

    def status(self, thread_ts):
        text, set_at = self.statuses.get(thread_ts, ("", 0))
        return text if time.monotonic() - set_at < STATUS_SECONDS else ""

    @property
    def family(self):
        """The word that names this kind of conversation in scopes and event subscriptions."""
        return {"channel": "channels", "group": "groups"}.get(self.kind, self.kind)

    def wire(self):
        common = {"id": self.id, "is_im": self.kind == "im", "is_archived": self.archived}
        if self.kind == "im":
            return {**common, "user": self.user.id}
        return {
            **common,
            "name": self.name,
            "is_channel": self.kind != "mpim",
            "is_mpim": self.kind == "mpim",
            "is_private": self.kind != "channel",
            "is_member": self.member,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            **({"properties": self.properties} if self.properties else {}),
        }
