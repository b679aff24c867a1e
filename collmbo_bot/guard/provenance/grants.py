"""What "Allow in this thread" covers: the targets that were approved, and those that the asker names."""

import json
import re
from collections.abc import Collection, Sequence

from collmbo_bot.core.controls import THREAD_GRANT_HOURS
from collmbo_bot.core.tools import Json, Outcome
from collmbo_bot.core.turns import Call
from collmbo_bot.guard.provenance.addresses import addresses_in, missing_from
from collmbo_bot.guard.provenance.instructions import instructions_for, orders_for, says_no_more_than
from collmbo_bot.guard.provenance.origins import Origins
from collmbo_bot.guard.provenance.prose import is_numeral, is_prose, may_repeat
from collmbo_bot.guard.provenance.values import ArgumentValue, values_of
from collmbo_bot.guard.provenance.words import Words, typed_by_asker
from collmbo_bot.locales.phrases import joined, phrase

# What a payment is for need not be among its values.
_PURPOSE = re.compile(r" for \D{1,80}\Z")
# A message that only speaks of a payment does not ask for one.
_NO_ORDER = re.compile(
    r"[?？]|n['’]t\b|\b(?:not|never|cancel|if|whether|did|was|check|thanks for)\b"
    r"|ない|ません|ました|済|確認|取り?消|やめ",
    re.IGNORECASE,
)


def grant_covers(
    origins: Origins, approved: Sequence[Call], ahead: Sequence[Call], sites: Collection[str]
) -> bool:
    """Whether the asker's grant for this tool covers the call.

    `approved` were on their approved cards here. `ahead` go with this call, before it. `sites` never ask.
    """
    context = origins.context
    call, tool = context.call, context.tool
    # A rehearsal's approval, or one that came to nothing, is no pattern for a real call.
    sent = {other.id for other in context.earlier if other.sent}
    patterns = [
        each for each in approved if each.id in sent and (each.server, each.tool) == (call.server, call.tool)
    ]
    targets = _targets(origins, origins.written)
    like = [each for each in patterns if _spelt(_targets(origins, each.arguments)) == _spelt(targets)]
    choices = _choices(origins, patterns)
    if not may_repeat(tool, origins.values):
        # Of two numbers, the asker's words do not show which is the price and which the quantity.
        is_clear = like or sum(map(is_numeral, choices)) <= 1
        is_covered = bool(is_clear and choices) and _is_ordered_once_more(origins, choices, ahead)
    else:
        is_covered = bool(like or (choices and _is_one_instruction(origins, choices)))
    if not is_covered or _was_refused(origins):
        return False
    prose = [value for value in origins.values if is_prose(tool, value) and not origins.is_said(value)]
    addresses = [address for value in prose for address in addresses_in(value, bare_in_prose=True)]
    seen = [str(value.content) for each in like for value in values_of(tool, each.arguments)]
    return all(address.is_within(sites) for address in missing_from(seen, origins.not_from_asker(addresses)))


def description_of_grant(origins: Origins) -> str:
    """Say what a grant from this call's card would cover."""
    tool, hours = origins.context.tool, THREAD_GRANT_HOURS
    if not may_repeat(tool, origins.values):
        return phrase(
            "Allow in this thread: for {hours} hours, {tool} runs once each time that you write out all its values.",
            hours=hours,
            tool=tool.name,
        )
    line = phrase(
        "Allow in this thread: for {hours} hours, {tool} runs unasked with these same values, "
        "or with ones that you write.",
        hours=hours,
        tool=tool.name,
    )
    if not (prose := [value.names[0] for value in origins.values if is_prose(tool, value)]):
        return line
    free = phrase("Its {names} may differ, but not bring in an address.", names=joined(phrase(", "), prose))
    return joined(" ", [line, free])


def _targets(origins: Origins, arguments: Json) -> list[ArgumentValue]:
    """Return all values but the prose. A reference to an attached file stands for its content, so it is none."""
    tool = origins.context.tool
    return [
        value
        for value in values_of(tool, arguments)
        if not is_prose(tool, value) or value.content.startswith("attached-file")
    ]


def _spelt(values: Sequence[ArgumentValue]) -> set[str]:
    # As JSON, since Python takes 1, 1.0 and True for the same.
    return {json.dumps([value.path, value.content]) for value in values}


def _choices(origins: Origins, patterns: Sequence[Call]) -> list[ArgumentValue]:
    """Return the targets that the asker must have written: all but the defaults that an approved call had too.

    There are none unless that call had the same arguments, since one more or less changes what a call does.
    """
    targets = _targets(origins, origins.written)
    for pattern in (_targets(origins, each.arguments) for each in reversed(patterns)):
        if {value.names for value in pattern} == {value.names for value in targets}:
            defaults = {value.path for value in pattern if value.is_default}
            return [value for value in targets if not (value.is_default and value.path in defaults)]
    return []


def _is_one_instruction(origins: Origins, choices: Sequence[ArgumentValue]) -> bool:
    context = origins.context
    messages = [Words.of([post.own_text]) for post in typed_by_asker(context.request, context.turn_context)]
    return any(
        all(origins.is_asked_for(value, instruction) for value in choices)
        for instruction in instructions_for(context.tool, messages)
    )


def _was_refused(origins: Origins) -> bool:
    """Whether the last call with these targets was turned down."""
    call, targets = origins.context.call, _spelt(_targets(origins, origins.written))
    outcomes = [
        other.result.outcome
        for other in origins.context.earlier
        if other.result
        and (other.server, other.tool) == (call.server, call.tool)
        and _spelt(_targets(origins, other.arguments)) == targets
    ]
    return outcomes[-1:] == [Outcome.REFUSED]


def _is_ordered_once_more(origins: Origins, choices: Sequence[ArgumentValue], ahead: Sequence[Call]) -> bool:
    """Whether the message being answered writes this payment out, in a clause that no other payment has used."""
    context = origins.context
    message = Words.of(
        post.own_text for post in context.turn_context.posts if post.key == context.request.key
    )
    if _NO_ORDER.search(message.plain):
        return False
    clauses = orders_for(context.tool, message)
    made = [
        other
        for other in context.earlier
        if context.is_of_this_turn(other)
        and not other.read_only
        and (other.sent or (other.result and other.result.outcome is Outcome.REFUSED))
        and not (other.result and other.result.outcome is Outcome.UNSENT)
    ]
    for other in {each.id: each for each in (*made, *ahead) if each.id != context.call.id}.values():
        values = [value for value in values_of(context.tool, other.arguments) if not value.is_default]
        matches = [sum(clause.hold(value.content) for value in values) for clause in clauses]
        if any(matches) or (other.server, other.tool) == (context.call.server, context.call.tool):
            # It uses up the clauses that it is most like, since it may spell them another way.
            clauses = [clause for clause, count in zip(clauses, matches, strict=True) if count < max(matches)]
    contents = [value.content for value in origins.values]
    return any(
        all(origins.is_asked_for(value, order) for value in choices) and says_no_more_than(order, contents)
        for clause in clauses
        for order in (clause, clause.without(_PURPOSE))
    )
