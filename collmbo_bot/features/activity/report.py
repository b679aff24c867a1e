"""Tells a turn as a list of sections, which the command prints and Slack shows. No I/O."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.messages import Usage
from collmbo_bot.core.records import PromptPart, RoundRecord
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Call, Round
from collmbo_bot.features.activity.store import TurnDetails, TurnOverview
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate

STATES = {
    "queued": phrase("waiting to start"),
    "running": phrase("at work"),
    "parked": phrase("waiting for a person"),
    "paused": phrase("failed or unfinished"),
    "stopped": phrase("stopped by a person"),
    "done": phrase("finished"),
}
_ROLES = {
    "system": phrase("Prompt: instructions"),
    "tools": phrase("Prompt: tools"),
    "user": phrase("Prompt: message"),
    "assistant": phrase("Prompt: earlier answer"),
    "result": phrase("Prompt: earlier result"),
}
_OUTCOMES = {
    Outcome.OK: phrase("Result: ok"),
    Outcome.FAILED: phrase("Result: failed"),
    Outcome.UNSENT: phrase("Result: not sent"),
    Outcome.UNKNOWN: phrase("Result: unknown, it may have run"),
    Outcome.REFUSED: phrase("Result: refused"),
    Outcome.BLOCKED: phrase("Result: blocked"),
    Outcome.REHEARSED: phrase("Result: dry run"),
}
_DECISIONS = {
    Decision.PENDING: phrase("Verdict: asked, and not yet decided"),
    Decision.APPROVED: phrase("Verdict: asked, and approved"),
    Decision.DENIED: phrase("Verdict: asked, and denied"),
    Decision.EXPIRED: phrase("Verdict: asked, and the card expired"),
    Decision.WITHDRAWN: phrase("Verdict: asked, and withdrawn"),
    Decision.EDITED: phrase("Verdict: asked, and edited"),
}


@dataclass(frozen=True)
class Section:
    # Ours, but for the names in it.
    heading: str
    # Anybody's words.
    text: str = ""


def sections(turn: TurnDetails, zone: tzinfo) -> Iterator[Section]:
    overview = turn.overview
    yield Section(phrase("Turn {id}", id=overview.id), translate(joined("\n", _about_turn(overview, zone))))
    for each in overview.feedback:
        rating = (
            phrase("Rated good by {person}", person=each.person)
            if each.good
            else phrase("Rated bad by {person}", person=each.person)
        )
        yield Section(rating, each.comment or "")
    for done, record in zip(turn.rounds, overview.records, strict=True):
        yield Section(phrase("Round {number}", number=done.number + 1), translate(_about_round(record)))
        yield from _prompt(turn, record.parts if record else ())
        if done.message.text:
            yield Section(phrase("The model wrote"), done.message.text)
        for call in (*done.calls, *done.nested):
            yield from _call(call, [card for card in turn.cards if card.holds(call) and not card.sign_in])


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def tokens_and_cost(usage: Usage) -> str:
    return phrase(
        "{input} tokens in ({cached} from the cache), {output} out, {dollars}",
        input=f"{usage.input_tokens:,}",
        cached=f"{usage.cached_tokens:,}",
        output=f"{usage.output_tokens:,}",
        dollars=dollars(usage.dollars),
    )


def local_time(at: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(at, zone).isoformat(timespec="seconds")


def _about_turn(overview: TurnOverview, zone: tzinfo) -> Iterator[str]:
    yield joined(
        "  ",
        [
            local_time(overview.at, zone),
            overview.person or phrase("an app"),
            overview.channel,
            STATES[overview.state],
        ],
    )
    if overview.usage and overview.seconds is not None:
        yield tokens_and_cost(overview.usage)
        yield phrase(
            "{seconds} s from the message to the model's last word", seconds=f"{overview.seconds:,.2f}"
        )


def _about_round(record: RoundRecord | None) -> str:
    if not record:
        return phrase("An earlier release ran it, and kept no prompt, time or tokens.")
    lines = [joined(", ", [record.model, _seconds(record.seconds), tokens_and_cost(record.usage)])]
    if record.repeated:
        lines.append(
            phrase("Its prompt repeats the first {count} parts of the last one.", count=record.repeated)
        )
    return joined("\n", lines)


def _seconds(seconds: float) -> str:
    return phrase("{seconds} s", seconds=f"{seconds:,.2f}")


def _prompt(turn: TurnDetails, parts: Sequence[PromptPart]) -> Iterator[Section]:
    # Not at the top, since the bot connects to Slack before it loads the engine.
    from collmbo_bot.engine.context import result_message

    # The calls whose results come next.
    calls: Iterator[Call] = iter(())
    own = False
    for part in parts:
        text = turn.texts.get(part.digest)
        if part.role == "assistant":
            quoted = turn.quoted_rounds.get(part.digest)
            calls, own = iter(quoted.calls if quoted else ()), any(quoted is each for each in turn.rounds)
            text = _said(quoted) if quoted else None
        elif part.role == "result" and (call := next(calls, None)):
            text = result_message("", call).text[: part.characters]
        size = f"{part.characters:,}"
        if own and part.role == "assistant":
            text = translate(phrase("[As above]"))
        elif own and part.role == "result":
            text = translate(phrase("[As above, in {size} characters]", size=size))
        elif text is None:
            text = translate(phrase("[{size} characters that are not stored, or no longer]", size=size))
        if text:
            yield Section(_ROLES[part.role], text)


def _said(done: Round) -> str:
    requests = (f"{each.name} {each.arguments}" for each in done.message.requests)
    return "\n".join(filter(None, [done.message.text, *requests]))


def _call(call: Call, cards: Sequence[Approval]) -> Iterator[Section]:
    name = f"{call.server.name}/{call.tool}" if call.server else call.tool
    heading = (
        phrase("Call from code: {tool}", tool=name) if call.parent else phrase("Call: {tool}", tool=name)
    )
    yield Section(heading, json.dumps(call.arguments, ensure_ascii=False))
    assessments = (call.assessment, *(card.assessment_of(call) for card in cards))
    names = dict.fromkeys(rule for each in assessments if each for rule in each.rules)
    rules = [phrase("Rules: {rules}", rules=", ".join(names))] if names else []
    for card in cards:
        people = ", ".join(each.name for each in (card.denier,) if each) or ", ".join(
            each.name for each in card.approvers
        )
        votes = [phrase("Decided by {people}", people=people)] if people else []
        lines = [*rules, *card.phrased_reasons, *votes, card.denial_reason]
        yield Section(_DECISIONS[card.decision], "\n".join(map(translate, filter(None, lines))))
    if not (result := call.result):
        yield Section(phrase("No result yet"))
        return
    was_let_through = (
        call.sent or result.seconds is not None or result.outcome in (Outcome.OK, Outcome.REHEARSED)
    )
    if result.outcome is Outcome.BLOCKED or (was_let_through and not cards):
        verdict = (
            phrase("Verdict: blocked")
            if result.outcome is Outcome.BLOCKED
            else phrase("Verdict: allowed without asking")
        )
        yield Section(verdict, "\n".join(map(translate, rules)))
    notes = [_OUTCOMES[result.outcome], "" if result.seconds is None else _seconds(result.seconds)]
    notes += [phrase("receipt {hash}", hash=result.receipt)] if result.receipt else []
    yield Section(joined(", ", filter(None, notes)), translate(result.text))
