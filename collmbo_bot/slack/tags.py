"""The tag on each message of a reply, by which any process knows it again. It starts with "TURN/"."""

import json

from collmbo_bot.core.tools import Json

# A stream's steps carry its tag, because chat.startStream takes no metadata.
STEP_ID = "collmbo:"
_EVENT_TYPE = "collmbo_reply"


def metadata(tag: str) -> Json:
    # The messages of earlier releases have it under this key.
    return {"event_type": _EVENT_TYPE, "event_payload": {"mark": tag}}


def tag_of(message: Json) -> str:
    """Empty if it has none. Slack gives the metadata only when asked to include it."""
    if (attached := message.get("metadata") or {}).get("event_type") == _EVENT_TYPE:
        return str(attached.get("event_payload", {}).get("mark", "unknown"))
    return json.dumps(message.get("blocks")).partition(f'_id": "{STEP_ID}')[2].partition("#")[0]
