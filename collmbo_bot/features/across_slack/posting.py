"""The `post_to_slack` tool. It posts only after a card, and only where the asker could post."""

from collections.abc import Callable
from dataclasses import dataclass

from collmbo_bot.core.causes import PlainPost, Run
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.core.turns import Request
from collmbo_bot.features.across_slack.slack import LINK, Conversations
from collmbo_bot.features.built_in import built_in, has_requester, spec
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import refusing_on_errors
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import one_line
from collmbo_bot.slack.people.mentions import PEOPLE, Mentions, listed

SPEC = spec(
    "post_to_slack",
    "Post in another channel, or mention people; your answers cannot.",
    {
        "text": {"type": "string", "maxLength": 4000},
        "channel": {"type": "string", "description": "#name, or a thread's link. Default: here"},
        "mention": PEOPLE,
    },
    "text",
)

# One text for every cause, so that it tells nobody what exists or who is in it.
UNREACHABLE = phrase("I post only in a channel that both the asker and I are in, and where I may be used.")
SHARED = phrase("That channel is shared with another organisation, and ALLOWED_CHANNELS does not name it.")
CLOSED = phrase("That channel is archived or read-only.")
RESTRICTED = phrase("That channel limits who may post, and I cannot confirm that the asker may.")


@dataclass(frozen=True)
class _CheckedPost:
    asker: str
    channel: Json
    # None for the top level.
    thread: str | None
    # Names, by id.
    people: dict[str, str]


@dataclass(frozen=True)
class PostTool:
    conversations: Conversations
    mentions: Mentions
    allow_lists: AllowLists
    # Stores a turn once for its key, and has it played.
    enqueue: Callable[[Request], None]

    def local_tool(self) -> LocalTool:
        return built_in(SPEC, self._post, self._terms, has_requester, contained=False)

    def _terms(self, context: CallContext) -> str:
        """Return the card's words. They hold the ids, so an approval lapses if a name comes to mean another."""
        post = self._checked(context)
        there, elsewhere = post.channel, post.channel["id"] != _place(context)[0]
        private = there.get("is_private", True)
        # The card's readers may not be meant to know a private channel's name.
        named = context.turn_context.private or not (private or Origin.of(context.request).shared)
        given = context.call.arguments.get("channel") or ""
        name = f"#{one_line(there['name'])} " if named or there["name"] in given.lower() else ""
        where = f"{name}({there['id']})" if elsewhere else phrase("this channel")
        sentences = [
            phrase("This posts in a thread of {where}, on the asker's behalf.", where=where)
            if post.thread
            else phrase("This posts in {where}, on the asker's behalf.", where=where),
            phrase("Another organisation reads that channel.") if _is_shared(there) else "",
            phrase("This conversation is private: check that those who read there may see the text.")
            if elsewhere and self._is_private(context)
            else "",
            phrase("It notifies {people}.", people=listed(post.people))
            if post.people
            else phrase("It mentions nobody else."),
        ]
        return joined(" ", filter(None, sentences))

    def _post(self, context: CallContext) -> Result:
        post, key, text = self._checked(context), f"post:{context.call.id}", context.call.arguments["text"]
        cause = PlainPost(text=text, thread=post.thread, on_behalf=True, notify=tuple(post.people))
        self.enqueue(Request(key, key, post.channel["id"], post.asker, 0, cause=cause))
        return Result(Outcome.OK, "The host is posting it now.")

    def _checked(self, context: CallContext) -> _CheckedPost:
        """Return where the call would post and whom it would mention. Raises NotAllowed."""
        arguments, asker = context.call.arguments, context.request.requester
        if not asker:
            raise NotAllowed(phrase("I post only on a person's behalf."))
        if not arguments["text"].strip():
            raise NotAllowed(phrase("The post has no text."))
        with refusing_on_errors():
            channel, thread = self._destination(context)
            if channel.startswith("D"):
                raise NotAllowed(phrase("I post only in channels. Name one."))
            there = self.conversations.about(channel)
            self._require_access(asker, there)
            if not _may_post(self.conversations.user(asker), there, in_thread=bool(thread)):
                raise NotAllowed(RESTRICTED)
            # Slack would put a reply to a message that is gone at the top level.
            if thread and not self.conversations.thread(channel, thread, 1)[0]:
                raise NotAllowed(phrase("That thread cannot be found."))
        people = self.mentions.find(arguments.get("mention") or (), channel, context.request)
        return _CheckedPost(asker, there, thread, people)

    def _destination(self, context: CallContext) -> tuple[str, str | None]:
        if not (given := context.call.arguments.get("channel")):
            return _place(context)
        if link := LINK.search(given):
            return link[1], link[4] or f"{link[2]}.{link[3]}"
        if not (channel := self.conversations.find(given)):
            raise NotAllowed(UNREACHABLE)
        return channel, None

    def _require_access(self, asker: str, there: Json) -> None:
        shared = _is_shared(there)
        if not (
            there.get("is_member", bool(there.get("is_mpim")))
            and self.allow_lists.covers(there["id"], shared=shared)
            and self.conversations.is_in(asker, there["id"])
        ):
            raise NotAllowed(UNREACHABLE)
        if not self.allow_lists.has_tools(there["id"], shared=shared):
            raise NotAllowed(SHARED)
        if any(there.get(state) for state in ("is_archived", "is_frozen", "is_read_only")):
            raise NotAllowed(CLOSED)

    def _is_private(self, context: CallContext) -> bool:
        if context.turn_context.private:
            return True
        with refusing_on_errors():
            return bool(self.conversations.about(context.request.channel).get("is_private", True))


def _place(context: CallContext) -> tuple[str, str | None]:
    """Return the channel and the thread in which the turn itself answers."""
    cause = context.request.cause
    if isinstance(cause, Run) and cause.channel:
        return cause.channel, None
    return Origin.of(context.request).place


def _is_shared(channel: Json) -> bool:
    return bool(channel.get("is_ext_shared") or channel.get("is_pending_ext_shared"))


def _may_post(user: Json, channel: Json, *, in_thread: bool) -> bool:
    """Apply the channel's posting permissions. A kind of person that is new to us admits nobody."""
    limit = (channel.get("properties") or {}).get(
        "threads_restricted_to" if in_thread else "posting_restricted_to"
    )
    if limit is None:
        return in_thread or not channel.get("is_thread_only")
    # "ra" is everyone, down to restricted accounts. In a shared channel, the roles may be another organisation's.
    kinds = {"all", "ra"}
    if not (_is_shared(channel) or user.get("is_restricted") or user.get("is_ultra_restricted")):
        kinds |= {"regular", "ee", *(["admin"] if user.get("is_admin") or user.get("is_owner") else [])}
    return user["id"] in (limit.get("user") or ()) or not kinds.isdisjoint(limit.get("type") or ())
