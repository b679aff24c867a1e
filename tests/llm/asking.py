from collmbo_bot.core.messages import AssistantMessage, Prompt, ToolMessage, ToolRequest, UserMessage
from collmbo_bot.core.tools import ToolSpec

FETCH = ToolSpec("fetch-0", "Fetch a page.", {"type": "object", "properties": {"url": {"type": "string"}}})
HELLO = UserMessage("Good morning")


def ask(model, *messages, tools=(FETCH,), events=None, **options):
    answer = model.complete(Prompt("Be brief.", messages or [HELLO], tools, **options))
    events = [] if events is None else events
    while True:
        try:
            events.append(next(answer))
        except StopIteration as end:
            return end.value


def called(id="call_1", name="fetch-0", arguments="{}", result="The page.", media=()):
    return AssistantMessage("", (ToolRequest(id, name, arguments),)), ToolMessage(id, result, media)
