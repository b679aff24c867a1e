"""Every table but the features' own. A change here needs a migration."""

import re
import secrets
import time
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.causes import Cause
from collmbo_bot.core.messages import AssistantMessage
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.records import RoundRecord
from collmbo_bot.core.summaries import Summary
from collmbo_bot.core.tools import Media, Result, Server
from collmbo_bot.core.turns import Call, Person

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")

# Matches what `new_id` returns.
ID_PATTERN = re.compile(r"\b[0-9a-f]{25}\b")


class Stored(sa.TypeDecorator[Any]):
    """One of core's values, as JSON. Escaped JSON also holds what PostgreSQL's text cannot, such as NUL."""

    impl = sa.JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._adapter = TypeAdapter[Any](kind)

    def plain(self, value: Any) -> Any:
        """Return the value in JSON's own types."""
        return self._adapter.dump_python(value, mode="json")

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else self.plain(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)


def value_of(kind: type[T], row: sa.Row[Any], **others: Any) -> T:
    """Build a dataclass from the row's columns of the same names. `others` are the fields that come from elsewhere."""
    names = (field.name for field in fields(kind) if field.name not in others)
    return kind(**{name: getattr(row, name) for name in names}, **others)


def new_id() -> str:
    """Unguessable, and in time order so that indexes grow at their end."""
    return f"{time.time_ns() // 1000:x}{secrets.token_hex(6)}"  # noqa: TID251 - it decides nothing.


def _part_of(table: str, *, key: bool = False) -> sa.Column[str]:
    link = sa.ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return sa.Column(f"{table}_id", sa.Text, link, nullable=False, primary_key=key, index=not key)


metadata = sa.MetaData()

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("surface", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("requester", sa.Text),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("origin", sa.JSON, nullable=False),
    # What started it. Like the origin, it is dropped when the turn finishes.
    sa.Column("cause", Stored(Cause)),
    sa.Column("attended_at", sa.Double),
    # The shared conversation that it left for a private one.
    sa.Column("moved_from", sa.Text),
    # queued -> running <-> parked (for a card) or paused (for Retry or Continue), and at last done.
    sa.Column("state", sa.Text, nullable=False),
    # When it was queued or woken, or when its lease or its card runs out. None while paused or done.
    sa.Column("due_at", sa.Double),
    # Any process may claim it now, whatever that process's clock says.
    sa.Column("claimable", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("lease", sa.Integer, nullable=False),
    # Claims within the present leg.
    sa.Column("attempt", sa.Integer, nullable=False),
    # The conversation, while this turn speaks in it. Being unique, it lets one turn speak at a time.
    sa.Column("floor", sa.Text, key="conversation_lock"),
    sa.Column("leg", sa.Integer, nullable=False),
    # The leg whose Retry or Continue was clicked before the turn had paused.
    sa.Column("resumed_leg", sa.Integer),
    sa.Column("card", sa.Text),
    sa.Column("stopped", sa.Boolean, nullable=False),
    sa.Column("first_round", sa.Integer, nullable=False),
    sa.Column("shown", sa.Integer, nullable=False),
    sa.Column("memo", sa.JSON, nullable=False),
    sa.Index("ix_turns_key", "surface", "key", unique=True),
    sa.Index("ix_turns_conversation", "surface", "conversation", "at"),
    sa.Index("ix_turns_moved", "surface", "moved_from"),
    sa.Index("ix_turns_due", "surface", "due_at"),
    sa.Index("ix_turns_floor", "surface", "conversation_lock", unique=True),
)

rounds = sa.Table(
    "rounds",
    metadata,
    _part_of("turn", key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("message", Stored(AssistantMessage), nullable=False),
    sa.Column("cut_short", sa.Boolean, nullable=False),
    # Format 1 kept none.
    sa.Column("record", Stored(RoundRecord)),
)

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _part_of("turn"),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("requester", Stored(Person)),
    # It named a real tool with arguments that fit, so it went on to the guard.
    sa.Column("valid", sa.Boolean, nullable=False),
    # As proposed. The two columns below say what became of it.
    sa.Column("call", Stored(Call), nullable=False),
    sa.Column("sent", sa.Boolean, nullable=False),
    sa.Column("result", Stored(Result)),
    # The bulky parts of the result, which later turns do not load.
    sa.Column("media", Stored(tuple[Media, ...])),
    sa.Column("whole_text", Stored(str)),
)

summaries = sa.Table(
    "summaries",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _part_of("turn"),
    sa.Column("conversation", sa.Text, nullable=False),
    # The ids of all whose words it may hold, each between spaces.
    sa.Column("people", sa.Text, nullable=False),
    sa.Column("summary", Stored(Summary), nullable=False),
)

approvals = sa.Table(
    "approvals",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _part_of("turn"),
    sa.Column("sign_in", Stored(Server)),
    sa.Column("calls", Stored(tuple[Call, ...]), nullable=False),
    sa.Column("quorums", Stored(tuple[Quorum, ...]), nullable=False),
    sa.Column("reasons", Stored(tuple[str, ...]), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("grantable", sa.Boolean, nullable=False),
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
)

votes = sa.Table(
    "votes",
    metadata,
    _part_of("approval", key=True),
    sa.Column("person_id", sa.Text, primary_key=True),
    sa.Column("approve", sa.Boolean, primary_key=True),
    sa.Column("person", Stored(Person), nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("reason", Stored(str)),
)

# One row for each posted card, until its turn is done with it.
announcements = sa.Table(
    "announcements",
    metadata,
    _part_of("approval", key=True),
    sa.Column("place", sa.JSON, nullable=False),
    sa.Column("messages", sa.JSON, nullable=False),
    # The decision and the number of votes that the messages show. Empty at first.
    sa.Column("shown", sa.Text, nullable=False),
    sa.Column("remind_at", sa.Double),
    sa.Column("claim", sa.Text, nullable=False),
    sa.Column("claimed_until", sa.Double, nullable=False),
)

questions = sa.Table(
    "questions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _part_of("turn"),
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("question", Stored(Question), nullable=False),
    sa.Column("answer", Stored(Answer)),
)

# Single values that all processes share.
shared_values = sa.Table(
    "marks",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

# Secrets, encrypted by the vault.
sealed = sa.Table(
    "sealed",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.LargeBinary, nullable=False),
)

receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("id", sa.Text, nullable=False),
    # The receipt's line in an export.
    sa.Column("line", sa.Text, nullable=False),
    sa.Index("ix_receipts_id", "id", unique=True),
)

# Whose data a receipt still holds.
receipt_people = sa.Table(
    "receipt_people",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
)

grants = sa.Table(
    "grants",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("person", sa.Text, nullable=False),
    # Empty for a grant that holds everywhere.
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double),
    sa.Column("fingerprint", sa.Text),
    sa.Index("ix_grants_tool", "identity", "tool", "conversation", "person", unique=True),
)

# What calls have taken from running limits.
charges = sa.Table(
    "charges",
    metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("counter", sa.Text, primary_key=True),
    # Empty for a counter that everyone shares.
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    # Decimal text, since SQLite would add up numbers as floats.
    sa.Column("amount", sa.Text, nullable=False),
    sa.Index("ix_charges_counter", "counter", "person", "at"),
)

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("day", sa.Double, primary_key=True),
    # Empty for apps, and for people who have been erased.
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Double, nullable=False),
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("conversation", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    # The turn that fetched it. The file is forgotten with that turn.
    _part_of("turn"),
    sa.Column("owner", sa.Text),
    sa.Column("reading", Stored(FileContent), nullable=False),
    # The bulk comes last, so that SQLite reads the columns above without walking through it.
    # `text` is UTF-8, and null where that would only repeat `content`.
    sa.Column("text", sa.LargeBinary),
    sa.Column("content", sa.LargeBinary),
)

# Who has an account where. The secrets themselves are in `sealed`, under each row's `name`.
credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("identity", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    # New at each sign-in, and empty once the server no longer honours it.
    sa.Column("session", sa.Text, nullable=False),
    # New at each change, so that a writer can tell that it is late.
    sa.Column("revision", sa.Text, nullable=False),
    # Until then, one process has the sole right to use the refresh token.
    sa.Column("claimed_until", sa.Double, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False),
)

# Sign-ins that have begun.
attempts = sa.Table(
    "attempts",
    metadata,
    # Made from a hash of OAuth's `state`.
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("answered", sa.Boolean, nullable=False),
    sa.Column("guesses", sa.Integer, nullable=False),
    sa.Index("ix_attempts_person", "person"),
)

# Each text goes with the first turn that quoted it. The next one that quotes it then stores it again.
prompt_texts = sa.Table(
    "prompt_texts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _part_of("turn"),
    sa.Column("post", sa.Text, index=True),
    sa.Column("person", sa.Text),
    # NULL marks a post that changed while this turn was at work, and which it must therefore not store.
    sa.Column("text", Stored(str)),
)

feedback = sa.Table(
    "feedback",
    metadata,
    _part_of("turn", key=True),
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("good", sa.Boolean, nullable=False),
    sa.Column("comment", Stored(str)),
)

# It holds no words, and never expires.
usage_totals = sa.Table(
    "usage_totals",
    metadata,
    # As 2027-01-06, in the policy's time zone.
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("turns", sa.BigInteger, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Double, nullable=False),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("failed_calls", sa.BigInteger, nullable=False),
    sa.Column("good", sa.BigInteger, nullable=False),
    sa.Column("bad", sa.BigInteger, nullable=False),
)
