"""The Home tab's sections and the modals. They only build blocks."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import islice

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.messages import Usage
from collmbo_bot.core.tools import Json
from collmbo_bot.core.visible import visible
from collmbo_bot.features.activity.report import STATES, Section, tokens_and_cost
from collmbo_bot.features.activity.store import TurnOverview
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.actions.clicks import ONE_MOMENT
from collmbo_bot.slack.views.blocks import (
    actions,
    button,
    clip,
    code,
    form,
    input_block,
    line,
    modal,
    moment,
    pager,
    paragraph,
    pieces,
    plain,
    rich,
    user,
    words,
)
from collmbo_bot.store import usage
from collmbo_bot.store.usage import GROUPINGS, Grouping, Totals

DETAILS, COMMENT, BREAK_DOWN = "turn-details", "feedback-comment", "usage-break-down"
PAGE_ACTIONS = ("previous-details", "next-details")
_BLOCKS_A_PAGE = 20
_ROWS_IN_MODAL = 90
_ROWS_ON_HOME = 3
_BY = {
    "person": phrase("By person"),
    "channel": phrase("By channel"),
    "model": phrase("By model"),
    "tool": phrase("By tool"),
    "day": phrase("By day"),
}
_STAND_INS = {
    usage.APPS: phrase("Apps"),
    usage.ERASED: phrase("People who were erased"),
    usage.DIRECT: phrase("Direct messages"),
    usage.NO_TOOL: phrase("No tool"),
    usage.UNKNOWN_TOOL: phrase("Unknown tool"),
    usage.UNKNOWN_MODEL: phrase("Unknown model"),
}


def recent_answers(turns: Sequence[TurnOverview]) -> list[Json]:
    if not turns:
        return []
    rows = [
        line(
            words(f"{n}. "),
            moment(turn.at),
            words(joined("  ", ["", STATES[turn.state], tokens_and_cost(turn.usage) if turn.usage else ""])),
        )
        for n, turn in enumerate(turns, 1)
    ]
    buttons = [
        button(phrase("Details of {number}", number=n), f"{DETAILS}-{n}", turn.id)
        for n, turn in enumerate(turns, 1)
    ]
    return [rich(*rows), actions(*buttons)]


def details_page(turn_id: str, sections: Iterable[Section], page: int) -> Json:
    blocks = []
    for section in sections:
        heading = line(words(visible(clip(section.heading, 300)), bold=True))
        first, *others = [[code(piece)] for piece in pieces(visible(section.text))] or [[]]
        blocks += [rich(heading, *first), *(rich(*each) for each in others)]
    last = (len(blocks) - 1) // _BLOCKS_A_PAGE
    shown = blocks[min(page, last) * _BLOCKS_A_PAGE :][:_BLOCKS_A_PAGE]
    return modal(phrase("Details"), [*shown, *pager(min(page, last), last, PAGE_ACTIONS, turn_id)])


def comment_form(turn_id: str, *, own: bool) -> Json:
    box = {"type": "plain_text_input", "multiline": True, "max_length": 2000}
    blocks = [
        paragraph(phrase("Your rating is saved. Whoever runs this bot can read it, and any comment.")),
        input_block(COMMENT, phrase("Comment"), box, optional=True),
        *([actions(button(phrase("Details"), DETAILS, turn_id))] if own else []),
    ]
    return form(phrase("Thank you"), blocks, COMMENT, turn_id, phrase("Send"), phrase("Close"))


def usage_overview(groups: Mapping[Grouping, Mapping[str, Totals]]) -> list[Json]:
    """The total, and the first few of each grouping."""
    blocks = [_total(next(iter(groups.values())))]
    for by, rows in groups.items():
        top = (_row(by, name, totals) for name, totals in islice(rows.items(), _ROWS_ON_HOME))
        blocks += [rich(line(words(_BY[by], bold=True)), *top)] if rows else []
    return [*blocks, actions(button(phrase("Choose dates"), BREAK_DOWN, "open"))]


def usage_form(by: Grouping, since: date, until: date, rows: Mapping[str, Totals] | None) -> Json:
    """`rows` is None while they are being added up."""
    options = {each: {"text": plain(_BY[each], 75), "value": each} for each in GROUPINGS}
    choice = {"type": "static_select", "options": list(options.values()), "initial_option": options[by]}
    blocks = [
        input_block("since", phrase("First day"), {"type": "datepicker", "initial_date": since.isoformat()}),
        input_block("until", phrase("Last day"), {"type": "datepicker", "initial_date": until.isoformat()}),
        input_block("by", phrase("Breakdown"), choice),
        paragraph(ONE_MOMENT) if rows is None else _total(rows),
        *(rich(_row(by, name, totals)) for name, totals in islice((rows or {}).items(), _ROWS_IN_MODAL)),
    ]
    if (more := len(rows or ()) - _ROWS_IN_MODAL) > 0:
        blocks.append(
            paragraph(
                phrase(
                    "{count} more rows are in the total. `collmbo usage` lists them all.", count=f"{more:,}"
                )
            )
        )
    return modal(phrase("Usage"), blocks, callback_id=BREAK_DOWN, submit=plain(phrase("Show"), 24))


def samples(person: str, channel: str) -> dict[str, list[Json] | Json]:
    turn = TurnOverview("sample", SYSTEM_CLOCK.now(), person, channel, "done", [], 0, 0, [])
    totals, day = Totals(turns=1), date(2027, 1, 31)
    overview = usage_overview({"person": {person: totals}, "channel": {channel: totals}})
    sections = [Section("A heading", "<見積> & more"), Section("A heading alone")] * 2 * _BLOCKS_A_PAGE
    return {
        "feedback form": comment_form(turn.id, own=True),
        "details": details_page(turn.id, sections, 1),
        "usage": usage_form("tool", day, day, {f"tool-{n}": totals for n in range(_ROWS_IN_MODAL + 1)}),
        "answers and usage on the Home tab": {"type": "home", "blocks": [*recent_answers([turn]), *overview]},
    }


def _total(rows: Mapping[str, Totals]) -> Json:
    return rich(line(words(phrase("Total"), bold=True), _figures(sum(rows.values(), Totals()))))


def _row(by: Grouping, name: str, totals: Totals) -> Json:
    label = words(_STAND_INS.get(name) or visible(clip(name, 200)))
    if by == "person" and name.startswith(("U", "W")):
        label = user(name)
    elif by == "person" and name == "you":
        # Whoever ran a command. An admin would take "you" for themselves.
        label = words("terminal")
    elif by == "channel" and name.startswith(("C", "G")):
        # Slack puts in the name, and only for a reader who may know it.
        label = {"type": "channel", "channel_id": name}
    return line(label, _figures(totals))


def _figures(totals: Totals) -> Json:
    used = Usage(
        totals.input_tokens, totals.output_tokens, totals.dollars, cached_tokens=totals.cached_tokens
    )
    figures = phrase(
        "Turns: {turns}. {tokens}. Calls: {calls}, of which {failed} failed. Rated good: {good}, bad: {bad}.",
        turns=f"{totals.turns:,}",
        tokens=tokens_and_cost(used),
        calls=f"{totals.calls:,}",
        failed=f"{totals.failed_calls:,}",
        good=f"{totals.good:,}",
        bad=f"{totals.bad:,}",
    )
    return words(f"  {translate(figures)}")
