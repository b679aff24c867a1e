"""What the guard may say of a call."""

from dataclasses import dataclass

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.tools import Tool
from collmbo_bot.core.turns import Person


@dataclass(frozen=True)
class Allow:
    pass


@dataclass(frozen=True)
class Ask:
    quorums: tuple[Quorum, ...]
    reasons: tuple[str, ...] = ()


Verdict = Allow | Ask


def judge(tool: Tool, requester: Person | None, *, in_doubt: bool) -> Verdict:
    """Only reads run unasked. An app cannot click, so an admin decides for it."""
    if tool.read_only:
        return Allow()
    quorum = Quorum(people=frozenset({requester.id})) if requester else Quorum(admins=True)
    doubt = f"The outcome of the last {tool.name} call is unknown. It may have run: check before you approve."
    return Ask((quorum,), (doubt,) if in_doubt else ())
