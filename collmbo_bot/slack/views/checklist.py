"""The modal behind "Always allow": the tools that write, on the servers of a card's calls."""

from collections.abc import Mapping, Sequence

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.records import digest_of
from collmbo_bot.core.toolbox import ServerStatus
from collmbo_bot.core.tools import Json, Server
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.views.blocks import form, paragraph, plain

FORM = "always-allow"
# Slack's limits: 10 checkboxes in a list, and 100 blocks in a view.
BOXES = 10
MAX_LISTS = 95

INTRODUCTION = phrase(
    "Ticked tools will run without a card, for everyone and with any arguments, until an admin "
    "revokes that. Rules and the freeze still apply. If the card's tools stay ticked and it is "
    "yours to approve, this approves it. On a private server, it holds for your own account alone."
)

ServerTool = tuple[Server, str]


def on_card(approval: Approval) -> list[ServerTool]:
    return list(dict.fromkeys((call.server, call.tool) for call in approval.calls if call.server))


def fingerprints(
    chosen: Sequence[ServerTool], approval: Approval, statuses: Sequence[ServerStatus]
) -> dict[ServerTool, str | None]:
    """Return what each grant is for. A card's tool is taken as it was when the card was made."""
    listed = {(tool.server, tool.name): tool for each in statuses for tool in each.tools}
    carded = {(call.server, call.tool): call.fingerprint for call in approval.calls}
    return {choice: carded[choice] if choice in carded else listed[choice].fingerprint for choice in chosen}


def choices(approval: Approval, statuses: Sequence[ServerStatus]) -> dict[ServerTool, bool]:
    """The card's own first, each with whether its server calls it destructive."""
    own = on_card(approval)
    servers = {server for server, _ in own}
    writes = [
        tool for each in statuses if each.server in servers for tool in each.tools if not tool.read_only
    ]
    return dict.fromkeys(own, False) | {(tool.server, tool.name): tool.destructive for tool in writes}


def checklist(approval: Approval, offered: Mapping[ServerTool, bool]) -> Json:
    own, lists = on_card(approval), []
    for server in dict.fromkeys(server for server, _ in offered):
        theirs = [choice for choice in offered if choice[0] == server]
        for start in range(0, len(theirs), BOXES):
            options = {choice: _option(choice, offered[choice]) for choice in theirs[start : start + BOXES]}
            boxes: Json = {"type": "checkboxes", "action_id": "tools", "options": list(options.values())}
            if initial := [option for choice, option in options.items() if choice in own]:
                boxes["initial_options"] = initial
            label = plain(
                phrase("{server}, from {count}", server=server.name, count=start + 1)
                if start
                else server.name,
                150,
            )
            lists.append({"type": "input", "label": label, "optional": True, "element": boxes})
    blocks = [paragraph(INTRODUCTION), *lists[:MAX_LISTS]]
    if len(lists) > MAX_LISTS:
        blocks.append(
            paragraph(phrase("Slack cannot show more. Allow the other tools from their own cards."))
        )
    return form(phrase("Always allow"), blocks, FORM, approval.id, phrase("Allow"))


def ticked(view: Json, offered: Mapping[ServerTool, bool]) -> list[ServerTool]:
    lists = (block["tools"].get("selected_options") or () for block in view["state"]["values"].values())
    values = {option["value"] for options in lists for option in options}
    return [choice for choice in offered if _value(choice) in values]


def _value(choice: ServerTool) -> str:
    """Not a position: the server's list may change while the modal is open."""
    return digest_of(choice[0].identity, choice[1])


def _option(choice: ServerTool, destructive: bool) -> Json:
    option = {"text": plain(visible(choice[1]), 75), "value": _value(choice)}
    return option | (
        {"description": plain(phrase("Destructive, says its server"), 75)} if destructive else {}
    )
