"""The CHANNELS setting: a channel's own prompt, model, servers and skills, and which messages it answers."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Literal

from pydantic import StringConstraints

from collmbo_bot.guard.policy.document import DocumentError, Node, quoted, read_document
from collmbo_bot.guard.policy.loader import setting_text, validated
from collmbo_bot.guard.policy.sections import StrictModel
from collmbo_bot.locales.phrases import phrase

Answering = Literal["conversations", "every message", "mentions only"]


class Channel(StrictModel):
    """One channel's own settings."""

    prompt: str | None = None
    model: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    servers: list[str] | None = None
    skills: list[str] | None = None
    answer: Answering = "conversations"


Channels = Mapping[str, Channel]
USUAL = Channel.model_construct()


def load_channels(setting: str | None, servers: Collection[str]) -> Channels:
    """`setting` is a path, or the YAML itself. Raises SetupError."""
    if setting is None:
        return {}
    try:
        root = read_document(setting_text("CHANNELS", setting))
        if not isinstance(root.value, dict):
            raise DocumentError(
                root.line, phrase("write a channel id and a colon, with its settings indented below.")
            )
        return {str(key): _channel(str(key), node, servers) for key, node in root.children.items()}
    except DocumentError as mistake:
        raise mistake.in_file("CHANNELS") from None


def _channel(key: str, node: Node, servers: Collection[str]) -> Channel:
    # Ids only: a channel can be renamed, and would then have every server again.
    if not re.fullmatch(r"[CG][A-Z0-9]{8,}", key):
        advice = phrase("Write one such as C012AB3CD, from the foot of the channel's details.")
        raise DocumentError(
            node.line, phrase("{key} is not a channel id. {advice}", key=quoted(key), advice=advice)
        )
    channel = validated(Channel, node, key)
    if channel.servers is None:
        return channel
    known = {name.lower(): name for name in servers}
    for index, name in enumerate(channel.servers):
        if name.lower() not in known:
            advice = phrase("The servers are: {servers}.", servers=", ".join(servers) or phrase("none"))
            raise DocumentError(
                node.line_of(("servers", index)),
                phrase("{name} is not a server. {advice}", name=quoted(name), advice=advice),
            )
    return channel.model_copy(update={"servers": [known[name.lower()] for name in channel.servers]})
