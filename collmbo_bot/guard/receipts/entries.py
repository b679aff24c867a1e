"""What a receipt records: the event, and a part for each person, which can be erased alone."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from secrets import token_hex
from typing import Any, Literal, Self

from collmbo_bot.core.approvals import BEFORE_REASON, Approval
from collmbo_bot.core.assessments import Assessment, Fact
from collmbo_bot.core.controls import Grant
from collmbo_bot.core.tools import Json, Result, Server
from collmbo_bot.core.turns import Call, Person, Request
from collmbo_bot.guard.policy.facts import json_in
from collmbo_bot.guard.receipts.chain import Part
from collmbo_bot.store.tables import new_id

_LONGEST_FIELD = 2_000

Change = Literal["freeze", "lift", "grant", "revoke", "policy"]


@dataclass(frozen=True)
class ReceiptEntry:
    # The same id is recorded once, however often its transaction is repeated.
    id: str
    event: dict[str, str]
    people: list[Part]

    @classmethod
    def of_change(
        cls, kind: Change, person: Person | None, details: Json | None = None, grant: Grant | None = None
    ) -> Self:
        """Of a person's decision, or of a change of policy, which is nobody's."""
        event = _event(kind, grant.server, grant.tool) if grant else _event(kind)
        return cls(new_id(), event, [_part("asker", person, arguments=_json(details))])

    @classmethod
    def of_call(
        cls, call: Call, request: Request, requester: Person | None, *, approval: Approval | None = None
    ) -> Self:
        """Of a call that has ended."""
        result = call.result
        assert result is not None
        # A call that was denied, or that expired, was last judged for its card.
        found = call.assessment or (approval and approval.assessment_of(call)) or Assessment()
        judged = {"outcome": result.outcome.value, "policy": found.policy, "rules": _json(found.rules)}
        asker = _part(
            "asker",
            requester or (Person(request.requester, "") if request.requester else None),
            channel=request.channel,
            conversation=request.conversation,
            # As text, since RFC 8785 has no integers past 2**53, and would write 1.0 as 1.
            arguments=_json(call.arguments),
            # What a server answered is kept only as a digest. Other results are the host's own words.
            reason="" if result.is_answer else result.text.partition(BEFORE_REASON)[0],
            result_sha256=_digest(result),
            facts=_json([_fact(fact) for fact in found.facts]),
            values=_json([{"rule": v.rule, "name": v.name, "value": v.text} for v in found.values]),
            result_fields=_json(_fields(result.text, found.keep)) if found.keep and result.is_answer else "",
            edits=_json([{"before": edit.before, "after": edit.after} for edit in call.edits]),
        )
        voters = [_part("approver", person) for person in approval.approvers] if approval else []
        if approval and approval.denier:
            voters.append(_part("denier", approval.denier, reason=approval.denial_reason))
        editors = [_part("editor", Person(edit.editor, "")) for edit in call.edits]
        event = _event("call", call.server, call.tool) | judged
        return cls(f"call:{call.id}", event, [asker, *voters, *editors])

    def parts(self, at: str) -> list[Part]:
        return [_part("event", None, at=at, **self.event), *self.people]


def _event(kind: str, server: Server | None = None, tool: str = "") -> dict[str, str]:
    where = {"server": server.name, "identity": server.identity} if server else {}
    return {"kind": kind, **where, "tool": tool}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if value else ""


def _fact(fact: Fact) -> Json:
    asked = {
        "name": fact.name,
        "server": fact.server,
        "tool": fact.tool,
        "arguments": json.loads(fact.arguments),
    }
    found = {"result": fact.text, "result_sha256": fact.sha256, "problem": fact.problem}
    return asked | {key: text for key, text in found.items() if text}


def _part(role: str, person: Person | None, **fields: str) -> Part:
    who = {"person": person.id, "name": person.name} if person else {}
    part = {"role": role, **who, **fields, "salt": token_hex(16)}
    # Half a surrogate pair, which a model can write, has no UTF-8. Within JSON text its escape is exact.
    return {name: text.encode(errors="backslashreplace").decode() for name, text in part.items() if text}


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
