"""What a test holds: it plays the people, watches the bot, and makes Slack fail."""

import contextlib
import threading
import time
from dataclasses import dataclass

from tests.fakes.serving import Served
from tests.fakes.slack import markup
from tests.fakes.slack.access import ALL_EVENTS, ALL_SCOPES
from tests.fakes.slack.api import Api, Fault
from tests.fakes.slack.directory import TEAM_ID, Channel, Group, User
from tests.fakes.slack.interactions import Interactions
from tests.fakes.slack.messages import File, Message
from tests.fakes.slack.sockets import Sockets
from tests.fakes.slack.threads import Thread
from tests.fakes.slack.workspace import Workspace


@dataclass(eq=False, repr=False, kw_only=True)
class FakeSlack:
    """It serves from the moment it is made. Each field may be changed while it runs."""

    scopes: frozenset = ALL_SCOPES
    events: frozenset = ALL_EVENTS
    quotas: bool = False
    streaming: bool = True
    duplicate_events: bool = False
    page_size: int = 1000
    stream_max_age: float = 300
    redeliver_after: float = 3
    trigger_ttl: float = 3  # Also the time that the app has to acknowledge a click or a command.
    max_connections: int = 10
    delay: float = 0  # The time that Slack takes to serve a call.
    public_url: str | None = None  # Where the app reaches this server, if a relay stands in front.
    timeout: float = 30
    bot_token: str = "xoxb-stand-in"
    app_token: str = "xapp-stand-in"

    def __post_init__(self):
        self._condition = threading.Condition()
        self.calls, self.refusals, self.unacknowledged = [], [], []
        self.views, self.homes = {}, {}
        self.workspace, self.sockets, self.interactions = Workspace(self), Sockets(self), Interactions(self)
        self.bot = self.add_user("collmbo", bot=True)
        self.user, self.channel = self.add_user("alice"), self.add_channel("general")
        self.team_id, self.bot_user_id, self.bot_id = TEAM_ID, self.bot.id, self.bot.bot_id
        self.api = Api(self)
        self._served = Served(self.api.app)
        self.loop, self.url, self.port = self._served.loop, self._served.url, self._served.port

    def close(self):
        self.drop_sockets()
        self._served.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    @property
    def base_url(self):
        return (self.public_url or self.url).rstrip("/")

    @property
    def api_url(self):
        return f"{self.base_url}/api/"

    @property
    def env(self):
        return {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "SLACK_API_URL": self.api_url,
        }

    # The workspace

    def add_user(self, name, bot=False, **traits):
        """The traits are the fields of `User`: guest, external, stranger, admin, deleted, tz and locale."""
        user = User(self.workspace.new_id("U"), name, bot_id=self._bot_id(name) if bot else None, **traits)
        self.workspace.users[user.id] = user
        return user

    def add_channel(self, name, private=False, group_dm=False, **traits):
        """The traits are the fields of `Channel`: shared, member (the bot is one) and archived."""
        kind = "mpim" if group_dm else "group" if private else "channel"
        channel = Channel(self.workspace.new_id("C"), name, kind, **traits)
        self.workspace.channels[channel.id] = channel
        return channel

    def add_group(self, handle, users=()):
        group = Group(self.workspace.new_id("S"), handle, list(users))
        self.workspace.groups[group.id] = group
        return group

    def dm_channel(self, user=None):
        with self.changing():
            return self.workspace.dm_with(user or self.user)

    def _bot_id(self, name):
        known = next((bot_id for bot_id, each in self.workspace.bots.items() if each == name), None)
        self.workspace.bots[bot_id := known or self.workspace.new_id("B")] = name
        return bot_id

    # What people do

    def write(
        self,
        text,
        user,
        channel,
        thread_ts,
        *,
        app=None,
        raw=False,
        silent=False,
        blocks=None,
        files=None,
        **extras,
    ):
        """Add a message.

        `app` names a workflow or webhook, whose posts have no `user`. `raw` sends the text as it is, as apps
        do. `silent` seeds history and sends no event. Other keywords, such as `attachments`, go on the wire.
        `files` maps names to contents, or is a list of Slack's own file objects.
        """
        typed = not (raw or app or user.bot_id)
        text, typed_blocks = markup.encode_typed(text) if typed else (text, [])
        with self.changing():
            if app:
                user = None
                extras = {"subtype": "bot_message", "bot_id": self._bot_id(app), "username": app, **extras}
            message = Message(self, channel, user, thread_ts, text, blocks or typed_blocks, extras)
            if isinstance(files, dict):
                message.files = [self._share(name, content) for name, content in files.items()]
                extras.setdefault("subtype", "file_share")
            elif files:
                extras["files"] = files
            if silent:
                message.returned_as |= {"answer", "message", "card"}
            return self.workspace.add(message, silent)

    def _share(self, name, content):
        id = self.workspace.new_id("F")
        file = File(id, name, len(content), content=content, url=f"{self.base_url}/files-pri/{id}")
        self.workspace.files[id] = file
        return file

    def post(self, text, user=None, channel=None, **options):
        channel = channel or self.channel
        return Thread(self, channel, self.write(text, user or self.user, channel, None, **options))

    def mention(self, text, user=None, channel=None, **options):
        return self.post(f"<@{self.bot.id}> {text}".rstrip(), user, channel, **options)

    def dm(self, text, user=None, **options):
        return self.post(text, user, self.dm_channel(user), **options)

    def command(self, name, text="", user=None, channel=None):
        """Run a slash command. `wait_for_reply()` on the result gives each reply."""
        with self.changing():
            return self.interactions.command(name, text, user or self.user, channel or self.channel)

    def open_home(self, user=None, wait=True):
        """Open the Home tab and return it once the app has published it anew."""
        user = user or self.user
        with self.changing():
            seen = self.homes[user.id].hash if user.id in self.homes else None
            event = {"type": "app_home_opened", "user": user.id, "channel": self.dm_channel(user).id}
            self.workspace.emit(
                "app_home_opened", {**event, "tab": "home", "event_ts": self.workspace.new_ts()}
            )
        if wait:
            self.wait_for(
                lambda: user.id in self.homes and self.homes[user.id].hash != seen, what="a Home tab"
            )
        return self.homes.get(user.id)

    # What the bot did

    def conversation(self, channel=None, ts=None):
        """The top level of a channel, or the thread under one of its messages."""
        channel = channel or self.channel
        return Thread(self, channel, ts and channel.messages[ts])

    @property
    def ephemerals(self):
        return list(self.workspace.ephemerals)

    @property
    def files(self):
        return [file for file in list(self.workspace.files.values()) if file.completed]

    @property
    def modals(self):
        return [view for view in list(self.views.values()) if view.is_open and view.view["type"] == "modal"]

    @property
    def connections(self):
        return len(self.sockets.open)

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    # Waiting

    @contextlib.contextmanager
    def changing(self):
        """Hold the lock, and wake those who wait afterwards."""
        with self._condition:
            yield
            self._condition.notify_all()

    def wait_for(self, predicate, timeout=None, what="the condition", about=None, every=0.1):
        """Return the predicate's first true value. It may look at things outside Slack too, `every` so often."""
        timeout = self.timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        with self._condition:
            while not (result := predicate()):
                if (left := deadline - time.monotonic()) <= 0:
                    raise AssertionError(f"Waited {timeout} s for {what}.\n{self._dump(about)}")
                self._condition.wait(min(left, every))
            return result

    def wait_for_next(self, what, candidates, timeout=None, about=None):
        def fresh():
            return next((each for each in candidates() if what not in each.returned_as), None)

        with self._condition:
            found = self.wait_for(fresh, timeout, f"the next {what}", about)
            found.returned_as.add(what)
            return found

    def wait_until_connected(self, count=1, timeout=None):
        self.wait_for(lambda: self.connections >= count, timeout, f"{count} Socket Mode connection(s)")

    def wait_until_acknowledged(self, timeout=None):
        self.wait_for(lambda: not self.sockets.pending, timeout, "the app to acknowledge every envelope")
        assert not self.unacknowledged, f"Never acknowledged: {self.unacknowledged}"

    def wait_for_modal(self, timeout=None):
        return self.wait_for_next("modal", lambda: self.modals, timeout)

    def wait_for_ephemeral(self, timeout=None):
        return self.wait_for_next("ephemeral message", lambda: self.ephemerals, timeout)

    def _dump(self, about):
        lines = [repr(about)] if about else []
        lines.append(
            f"{self.connections} connection(s); {len(self.sockets.pending)} envelope(s) pending, "
            f"{len(self.unacknowledged)} never acknowledged. Last calls:"
        )
        lines += [f"  {call.method} -> {call.error or 'ok'} {call.args!r:.200}" for call in self.calls[-15:]]
        lines += [f"Refused {method}: {body}" for method, body in self.refusals[-5:]]
        return "\n".join(lines)

    # Faults

    def fail(
        self, method, error=None, *, status=None, drop=False, times=1, after_effect=False, retry_after=1
    ):
        """Fail the next calls of a method, "upload", "download" or "response_url"; all, if `times` is None."""
        assert error or status or drop, "Say how it fails: error=, status= or drop=True."
        self.api.faults[method].append(Fault(error, status, drop, times, after_effect, retry_after))

    def mend(self):
        """Forget the faults that `fail` has left."""
        self.api.faults.clear()

    def drop_sockets(self):
        self._served.run(self.sockets.disconnect())

    def refresh_sockets(self, reason="refresh_requested"):
        self._served.run(self.sockets.disconnect(reason))
