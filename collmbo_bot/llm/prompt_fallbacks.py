"""When a provider refuses one part of a prompt, the prompt without that part."""

import re
from dataclasses import replace

from collmbo_bot.core.messages import AssistantMessage, Message, Prompt, ToolMessage, UserMessage
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.declarations import QUOTATION, Toolset, quoted

_TOOL_NUMBER = re.compile(r"(?:function_declarations|functionDeclarations)\[(\d+)\]|\btools(?:\.|\[)(\d+)")
_ABOUT_STATE = re.compile("signature|thinking|reasoning|server_tool_use|srvtoolu_|encrypted.content")


def blamed_tools(complaint: str, prompt: Prompt, toolset: Toolset) -> list[ToolSpec]:
    """The tools that the provider points at, by number or by name."""
    # Claude binds its thinking to all that came before, and may name the tool that has changed since.
    if re.search("signature.{1,8}thinking", complaint):
        return []
    # Google puts every declaration inside its tools[0].
    found = _TOOL_NUMBER.findall(re.sub(r"tools\[0\](?=\.function_?[dD]eclarations)", "", complaint))
    numbers = {int(google or other) for google, other in found}
    about_schema = re.search(r"schema|parameters", complaint, re.IGNORECASE)
    by_name = {
        d.name
        for alias, d in toolset.by_alias.items()
        if about_schema and f"'{alias}'" in complaint.replace("\\", "")
    }
    names = by_name or {d.name for number, d in enumerate(toolset.by_alias.values()) if number in numbers}
    return [spec for spec in prompt.tools if spec.name in names]


def fallback_prompt(complaint: str, prompt: Prompt) -> Prompt | None:
    """None when the complaint is about nothing that the prompt can do without."""
    said = [m for m in prompt.messages if isinstance(m, AssistantMessage)]
    given = [m for m in prompt.messages if not isinstance(m, AssistantMessage)]
    complaint = complaint.lower()
    if any(m.provider_state for m in said) and _ABOUT_STATE.search(complaint):
        return replace(prompt, messages=[_without_thinking(m) for m in prompt.messages])
    if any(m.media for m in given) and re.search("image|document|audio|pdf|mime|media", complaint):
        return replace(prompt, messages=[_without_media(m) for m in prompt.messages])
    if re.search("schema|grammar", complaint) and any(
        QUOTATION not in spec.description for spec in prompt.tools
    ):
        return replace(prompt, tools=[quoted(spec) for spec in prompt.tools])
    return None


def _without_thinking(message: Message) -> Message:
    return replace(message, provider_state={}) if isinstance(message, AssistantMessage) else message


def _without_media(message: Message) -> Message:
    if isinstance(message, ToolMessage) and message.media:
        line = "[Left out: this result's attachments, because your provider refused one.]"
        return ToolMessage(message.request_id, f"{message.text}\n{line}")
    return UserMessage(message.text) if isinstance(message, UserMessage) else message
