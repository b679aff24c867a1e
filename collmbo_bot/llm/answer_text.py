"""The text of one answer as people see it: without the model's markup, and with links to its sources."""

import json
import re
from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from os.path import commonprefix

from collmbo_bot.core.messages import Completion, Prompt, Retracted, Text, UserMessage
from collmbo_bot.llm.answers import ModelAnswer
from collmbo_bot.llm.call_syntax import strict_arguments
from collmbo_bot.llm.citations import with_sources
from collmbo_bot.llm.failures import MalformedCall
from collmbo_bot.llm.markup import MarkupFilter

_REMINDER = UserMessage(
    "[From the host: your last reply was no valid tool call, so nothing ran. "
    "Make a proper call to a tool that you were given, or answer in plain words.]"
)
_OPENS_AS_JSON = re.compile(r"\s*(?:```\w*\s*)?\[?\s*\{")


class AnswerText:
    def __init__(self) -> None:
        self._filter = MarkupFilter()
        self._written = 0
        self._shown: list[str] = []

    def feed(self, delta: str) -> Iterator[Text | Retracted]:
        self._written += len(delta)
        was_reasoning, text = self._filter.feed(delta)
        if was_reasoning:
            yield from self.retract()
        if text:
            self._shown.append(text)
            yield Text(text)

    def finish(
        self, completion: Completion, answer: ModelAnswer, tools: Collection[str]
    ) -> Generator[Text | Retracted, None, Completion]:
        """Yield what is left to show. Raises MalformedCall if the model only wrote a call into its text.

        Such a call is never run, since the model may be quoting a page or a file.
        """
        said = completion.message
        self._filter.feed(said.text[self._written :])
        is_whole_answer = not said.requests and not completion.cut_short
        text = self._filter.finish(is_whole_answer=is_whole_answer)
        if is_whole_answer and (self._filter.has_call or _is_call(text, tools)):
            raise MalformedCall(
                "The model wrote a call as text. Its server may lack the right tool-call parser."
            )
        text = with_sources(text, answer) if text else text
        shown = "".join(self._shown)
        same = len(shown if text.startswith(shown) else commonprefix([shown, text]))  # noqa: RUF071
        if same < len(shown):
            yield Retracted(len(shown) - same)
        if rest := text[same:]:
            yield Text(rest)
        return replace(completion, message=replace(said, text=text))

    def retract(self) -> Iterator[Retracted]:
        shown, self._shown = sum(map(len, self._shown)), []
        if shown:
            yield Retracted(shown)


def with_reminder(prompt: Prompt) -> Prompt:
    """The prompt for another try after a garbled call. The same one would mostly get the same reply."""
    return prompt if _REMINDER in prompt.messages else replace(prompt, messages=[*prompt.messages, _REMINDER])


def _is_call(text: str, tools: Collection[str]) -> bool:
    """Whether the whole text is JSON that names one of the tools and gives it arguments."""
    if not _OPENS_AS_JSON.match(text):
        return False
    try:
        value = json.loads(strict_arguments(text)[0])
        call = value[0] if isinstance(value, list) else value
        call = call.get("function", call)
        arguments = call.get("arguments", call.get("parameters"))
        return call["name"] in tools and arguments is not None and "description" not in call
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return False
