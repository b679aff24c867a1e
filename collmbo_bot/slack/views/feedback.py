"""The feedback buttons under an answer."""

from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.views.blocks import plain
from collmbo_bot.slack.views.cards import CARD

FEEDBACK, GOOD, BAD = "feedback", "good", "bad"
_BLOCK = f"{CARD}-feedback "


def feedback_blocks(turn_id: str) -> list[Json]:
    """Return the buttons for this turn's answer, or nothing for no turn. A value is the rating and the turn's id."""
    if not turn_id:
        return []
    buttons = {
        "type": "feedback_buttons",
        "action_id": FEEDBACK,
        "positive_button": {"text": plain(phrase("Good answer"), 75), "value": f"{GOOD} {turn_id}"},
        "negative_button": {"text": plain(phrase("Bad answer"), 75), "value": f"{BAD} {turn_id}"},
    }
    return [{"type": "context_actions", "block_id": _BLOCK + turn_id, "elements": [buttons]}]


def turn_of(message: Json) -> str:
    """Return the id of the turn whose buttons the message carries, if any."""
    ids = (block.get("block_id", "") for block in message.get("blocks") or ())
    return next((each.removeprefix(_BLOCK) for each in ids if each.startswith(_BLOCK)), "")
