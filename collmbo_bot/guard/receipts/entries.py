"""What a receipt is to record."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import reduce
from typing import Any, Self

from collmbo_bot.core.approvals import BEFORE_REASON, Approval
from collmbo_bot.core.assessments import Assessment
from collmbo_bot.core.tools import Json, Outcome, Result, Server
from collmbo_bot.core.turns import Call, Edit, Person, Request
from collmbo_bot.guard.policy.facts import json_in

_LONGEST_FIELD = 2_000


@dataclass(frozen=True)
class ReceiptEntry:
    # The same id is recorded once, however often its transaction is repeated.
    id: str
    # "call", "policy" for a change of it, or a decision: "freeze", "lift", "grant" or "revoke".
    kind: str
    # Who asked or decided. None for an app or a workflow, and for a change of policy.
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
    assessment: Assessment = field(default_factory=Assessment)
    # What the rules' `keep` asked for, by path.
    result_fields: Json = field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    denial_reason: str = ""

    @classmethod
    def of_call(
        cls, call: Call, request: Request, requester: Person | None, *, approval: Approval | None = None
    ) -> Self:
        """Of a call that has ended."""
        result = call.result
        assert result is not None
        # A call that was denied, or that expired, was last judged for its card.
        assessment = call.assessment or (approval and approval.assessment_of(call)) or Assessment()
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
            reason="" if result.is_answer else result.text.partition(BEFORE_REASON)[0],
            result_digest=_digest(result),
            assessment=assessment,
            edits=call.edits,
            denial_reason=approval.denial_reason if approval else "",
            result_fields=_fields(result.text, assessment.keep)
            if assessment.keep and result.is_answer
            else {},
        )


def _fields(text: str, paths: Sequence[str]) -> Json:
    """Return the field at each dotted path, as text so that numbers stay exact. One that is missing is None."""
    answer = json_in(text)
    return {path: _as_text(reduce(_member, path.split("."), answer)) for path in paths}


def _member(data: Any, key: str) -> Any:
    members = {str(index): item for index, item in enumerate(data)} if isinstance(data, list) else data
    return members.get(key) if isinstance(members, dict) else None


def _as_text(data: Any) -> str | None:
    if data is None:
        return None
    text = str(data) if isinstance(data, str | Decimal) else json.dumps(data, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_FIELD else f"{text[:_LONGEST_FIELD]}…"


def _digest(result: Result) -> str:
    content = "\n".join([result.text, *(media.base64 for media in result.media)])
    return hashlib.sha256(content.encode(errors="backslashreplace")).hexdigest()
