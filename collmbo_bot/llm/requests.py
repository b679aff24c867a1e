"""Writes a prompt as the arguments of one LiteLLM call."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

from collmbo_bot.core.escapes import encodable
from collmbo_bot.core.messages import AssistantMessage, Prompt, ToolMessage
from collmbo_bot.core.tools import Json, Media
from collmbo_bot.llm.declarations import Toolset
from collmbo_bot.llm.dialects import CLAUDE
from collmbo_bot.llm.history import MessageGroup, in_words, message_groups
from collmbo_bot.llm.message_rules import keeping_to
from collmbo_bot.llm.routes import Route

# The least that the four providers allow, with sizes in characters of base64.
MAX_ATTACHMENTS = 20
MAX_ATTACHMENT_SIZE = 5_000_000
MAX_TOTAL_SIZE = 15_000_000
MAX_DOCUMENTS = 5

# Such as an order's id.
_PAST_A_DOUBLE = re.compile(r"\d{16}")


def write_request(prompt: Prompt, route: Route, toolset: Toolset) -> dict[str, Any]:
    request: dict[str, Any] = {"model": route.name, **deepcopy(route.options)}
    providers_tools = request.pop("tools", [])
    # Where calls cannot be forbidden, offering no tool comes to the same.
    if toolset.by_alias and (route.can_forbid_calls or not prompt.final):
        # LiteLLM sends some models to OpenAI's Responses API, which would make every argument required.
        request["tools"] = toolset.functions({"strict": False} if route.is_openai else {})
        request |= {"tool_choice": "none"} if prompt.final else {}
    takes_history = "tools" in request or route.is_openai
    history = message_groups(prompt.messages if takes_history else list(in_words(prompt.messages)))
    system: list[Json] = (
        [{"role": "system", "content": encodable(prompt.system)}] if prompt.system.strip() else []
    )
    # Last to first, since the newest attachments have the first claim on the room.
    room = _Room(route)
    written = [list(_messages(group, route, toolset, room)) for group in reversed(history)]
    messages = [message for group in reversed(written) for message in group]
    if route.marks_cache:
        # The tools outlast the system prompt, which outlasts the thread. The next round starts with all three.
        # Claude looks only 20 blocks back from a mark, and a round can add more, so the last request's end has one too.
        last_end = [before for before, each in pairwise(messages) if each["role"] == "assistant"][-1:]
        for marked in (*request.get("tools", [])[-1:], *system, *last_end, messages[-1]):
            marked["cache_control"] = {"type": "ephemeral"}
    if providers_tools and ("tools" in request or not prompt.final):
        request["tools"] = [*request.get("tools", []), *providers_tools]
    if prompt.stream:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    return {key: value for key, value in request.items() if key not in route.refused} | {
        "messages": system + keeping_to(route.message_rules, messages)
    }


class _Room:
    """What one request has left for attachments."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._size, self._count, self._documents = MAX_TOTAL_SIZE, MAX_ATTACHMENTS, MAX_DOCUMENTS

    def claim(self, media: Media) -> bool:
        """Take room for an attachment, if it fits and the model can read it."""
        size, is_document = len(media.base64), media.mime_type == "application/pdf"
        fits = 0 < size <= min(self._size, MAX_ATTACHMENT_SIZE) and self._count > 0
        if not (fits and self._documents >= is_document and self._route.takes(media.mime_type)):
            return False
        self._size -= size
        self._count -= 1
        self._documents -= is_document
        return True


def _messages(group: MessageGroup, route: Route, toolset: Toolset, room: _Room) -> Iterator[Json]:
    attached = [each.media and room.claim(each.media) for each in reversed(group.heard)][::-1]
    shown_in = {each.request_id: [*filter(room.claim, each.media)] for each in reversed(group.results)}
    if group.said:
        yield _assistant(group.said, route, toolset)
    following: list[Json] = []
    for result in group.results:
        shown = shown_in[result.request_id]
        text = _result_text(result, shown, route)
        parts = [_attachment(media, route) for media in shown]
        inside = [part for part in parts if route.dialect.images_in_results and part["type"] == "image_url"]
        content = [_text(text), *inside] if inside else text
        yield {"role": "tool", "tool_call_id": result.request_id, "content": content}
        if outside := [part for part in parts if part not in inside]:
            following += [_text(f"From the result of {result.request_id}, not from a person:"), *outside]
    words: list[str] = []
    for message, is_attached in zip(group.heard, attached, strict=True):
        if message.media and is_attached:
            following += [
                _text(encodable("\n\n".join([*words, message.caption]))),
                _attachment(message.media, route),
            ]
            words.clear()
        else:
            words.append(message.text)
    heard = encodable("\n\n".join(words))
    if following or heard:
        content = following + ([_text(heard)] if heard else []) if following else heard
        yield {"role": "user", "content": content}


def _assistant(said: AssistantMessage, route: Route, toolset: Toolset) -> Json:
    # A signature means something only to the model that wrote it.
    is_own = said.provider_state.get("model") == route.name
    state = deepcopy(said.provider_state) if is_own else {}
    message: Json = {"role": "assistant"} | ({"content": encodable(said.text)} if said.text.strip() else {})
    calls = [
        {
            "id": each.id,
            "type": "function",
            "function": {"name": each.name, "arguments": encodable(each.arguments)},
        }
        for each in map(toolset.outgoing, said.requests)
    ]
    # Stored turns may hold these.
    for call, fields in zip(calls, state.get("calls", ()), strict=False):
        call.update({"provider_specific_fields": fields} if fields else {})
    for call, fields in zip(calls, state.get("call_fields", ()), strict=False):
        call.update(fields)
    message |= state.get("message", {})
    return message | ({"tool_calls": calls} if calls else {})


def _result_text(result: ToolMessage, shown: Sequence[Media], route: Route) -> str:
    lines = [result.text]
    if (
        route.dialect.rounds_numbers
        and result.text.lstrip()[:1] == "{"
        and _PAST_A_DOUBLE.search(result.text)
    ):
        lines.insert(0, "JSON:")
    for media in result.media:
        if media not in shown:
            why = (
                "too large, or one of too many"
                if route.takes(media.mime_type)
                else "you cannot read this kind"
            )
            lines.append(f"[Left out: {media.name or 'an attachment'} ({media.mime_type}): {why}.]")
    return encodable("\n".join(lines))


def _attachment(media: Media, route: Route) -> Json:
    if media.mime_type.startswith("audio/"):
        kind = "wav" if media.mime_type == "audio/wav" else "mp3"
        return {"type": "input_audio", "input_audio": {"data": media.base64, "format": kind}}
    url = f"data:{media.mime_type};base64,{media.base64}"
    if media.mime_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    document: Json = {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    # Without citations, Bedrock shows Claude a PDF's text and none of its pages.
    cited = route.provider == "bedrock" and route.dialect is CLAUDE and "citations" not in route.refused
    return document | ({"citations": {"enabled": True}} if cited else {})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
