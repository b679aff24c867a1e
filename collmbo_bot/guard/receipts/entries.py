"""What a receipt is to record."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.tools import Json, Outcome, Result, Server
from collmbo_bot.core.turns import Call, Person, Request


@dataclass(frozen=True)
class ReceiptEntry:
    # The same id is recorded once, however often its transaction is repeated.
    id: str
    # "call", or a decision: "freeze", "lift", "grant" or "revoke".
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
        cls, call: Call, request: Request, requester: Person | None, *, approval: Approval | None = None
    ) -> Self:
        """Of a call that has ended."""
        result = call.result
        assert result is not None
        return cls(
            f"call:{call.id}",
            "call",
            requester or (Person(request.requester, "") if request.requester else None),
            request.channel,
            request.conversation,
            call.server,
            call.tool,
            call.arguments,
            approvers=approval.approvers if approval else (),
            denier=approval.denier if approval else None,
            outcome=result.outcome,
            # What a server answered is kept only as a digest. Other results are the host's own words.
            reason="" if result.is_answer else result.text,
            result_digest=_digest(result),
        )


def _digest(result: Result) -> str:
    content = "\n".join([result.text, *(media.base64 for media in result.media)])
    return hashlib.sha256(content.encode(errors="backslashreplace")).hexdigest()
