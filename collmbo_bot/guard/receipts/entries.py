"""What a receipt is to record."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.tools import Json, Outcome, Result, Server
from collmbo_bot.core.turns import Call, Person, Request


@dataclass(frozen=True)
class Entry:
    # The same id is recorded once, however often its transaction is repeated.
    id: str
    # "call", "intent" for a call about to be sent, or a decision such as "freeze".
    kind: str
    # Who asked or decided. None for an app or a workflow.
    person: Person | None
    channel: str = ""
    conversation: str = ""
    server: Server | None = None
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    approvers: tuple[Person, ...] = ()
    denier: Person | None = None
    outcome: Outcome | None = None
    reason: str = ""
    result_digest: str = ""

    @classmethod
    def of_call(
        cls,
        call: Call,
        request: Request,
        requester: Person | None,
        *,
        approval: Approval | None = None,
        reason: str = "",
    ) -> Self:
        result = call.result
        kind = "call" if result else "intent"
        # What a server answered is kept only as a digest. Other results are the host's own words.
        if result and result.outcome not in {Outcome.OK, Outcome.FAILED}:
            reason = reason or result.text
        return cls(
            f"{kind}:{call.id}",
            kind,
            requester or (Person(request.requester, "") if request.requester else None),
            request.channel,
            request.conversation,
            call.server,
            call.tool,
            call.arguments,
            approvers=approval.approvers if approval else (),
            denier=approval.denier if approval else None,
            outcome=result.outcome if result else None,
            reason=reason,
            result_digest=_digest(result) if result else "",
        )

    @classmethod
    def of_decision(
        cls,
        id: str,
        kind: str,
        person: Person,
        *,
        channel: str = "",
        server: Server | None = None,
        tool: str = "",
        details: Json | None = None,
        reason: str = "",
    ) -> Self:
        return cls(
            id, kind, person, channel, server=server, tool=tool, arguments=details or {}, reason=reason
        )


def _digest(result: Result) -> str:
    content = "\n".join([result.text, *(media.base64 for media in result.media)])
    return hashlib.sha256(content.encode(errors="backslashreplace")).hexdigest()
