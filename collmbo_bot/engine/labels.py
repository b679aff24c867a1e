"""Labels a round's writes of one tool, so that their steps and notices can be told apart."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from collmbo_bot.core.toolbox import Catalogue
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible

_ARGUMENTS_SHOWN = 3
# A longer argument is left out, since a part of it could mislead.
_ARGUMENT_LENGTH = 32


def labelled(calls: Sequence[Call], catalogue: Catalogue | None) -> tuple[Call, ...]:
    """Give each such write the short arguments in which it differs, and its number if those are not enough."""
    groups: dict[tuple[Server, str], list[Call]] = defaultdict(list)
    for call in calls:
        if call.server and not call.read_only:
            groups[call.server, call.tool].append(call)
    labels: dict[str, str] = {}
    for (server, name), group in groups.items():
        if len(group) > 1:
            tool = catalogue.locate(server.identity, name) if catalogue else None
            texts = [_differences(call, group, tool.key_parameter if tool else None) for call in group]
            if len(set(texts)) < len(texts) or not all(texts):
                texts = [f"#{number} {text}".strip() for number, text in enumerate(texts, start=1)]
            labels |= {call.id: text for call, text in zip(group, texts, strict=True)}
    return tuple(replace(call, label=labels[call.id]) if call.id in labels else call for call in calls)


def _differences(call: Call, group: Sequence[Call], key_parameter: str | None) -> str:
    differing = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
        if name != key_parameter and any(other.arguments.get(name) != value for other in group)
    )
    short = [text for text in differing if len(text) <= _ARGUMENT_LENGTH and "\n" not in text]
    return visible(", ".join(short[:_ARGUMENTS_SHOWN]))
