"""What a submitted form shows when its listener takes longer than Slack waits for an answer."""

import json

from slack_bolt import BoltResponse

from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import ONE_MOMENT, TRY_AGAIN
from collmbo_bot.slack.views.blocks import note_modal, paragraph, plain

_NOTE = "slow-form-note"
_OWN_FIELDS = ("type", "title", "submit", "close", "callback_id", "private_metadata", "notify_on_close")


def waiting(form: Json) -> Json:
    """Return the form, so that Slack keeps what was typed, but such that it cannot be submitted twice."""
    return _with_note(form, ONE_MOMENT) | {"callback_id": _NOTE, "submit": plain(phrase("Close"), 24)}


def outcome(form: Json, response: BoltResponse) -> Json:
    """Return the view that shows the listener's late response. Only an acknowledgement can close a form."""
    if response.status != 200:
        return _with_note(form, TRY_AGAIN)
    answer = json.loads(response.body or "{}")
    if errors := answer.get("errors"):
        wrong = (block for block in form["blocks"] if block["block_id"] in errors)
        lines = (f"{block['label']['text']}: {errors[block['block_id']]}" for block in wrong)
        return _with_note(form, "\n".join(lines))
    return answer.get("view") or note_modal(form["title"]["text"], phrase("Done. You can close this."))


def _with_note(form: Json, text: str) -> Json:
    blocks = [block for block in form["blocks"] if block["block_id"] != _NOTE]
    kept = {name: form[name] for name in _OWN_FIELDS if form.get(name)}
    return kept | {"blocks": [paragraph(text) | {"block_id": _NOTE}, *blocks]}
