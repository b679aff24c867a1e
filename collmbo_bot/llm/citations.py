"""Links an answer to the sources that its provider lists beside it."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from collmbo_bot.llm.answers import ModelAnswer

# Code, and what is a link already, are matched only to be passed over.
_REFERENCE = re.compile(
    r"(?s:```.*?(?:```|\Z))|`[^`\n]*`|\[\[\d+\]\]\(|(?m:^\[\^?\d+\]:)|\[\^?(\d{1,3}(?:, ?\d{1,3}){0,20})\](?!\()"
)


def with_sources(text: str, answer: ModelAnswer) -> str:
    """Turn each `[1]` into a link. If the text then links to no cited source, list those after it."""
    message, listed = answer.message, answer.sources
    fields = message.get("provider_specific_fields") or {}
    annotations = [*(message.get("annotations") or ()), *(fields.get("annotations") or ())]
    # Claude's web search gives a list for each passage.
    annotations += [each for some in fields.get("citations") or () if isinstance(some, list) for each in some]
    cited = [each.get("url_citation") or each for each in annotations if isinstance(each, dict)]
    if not cited and not listed:
        return text
    urls = dict(enumerate(map(_url, listed), 1)) or _by_place(cited, message.get("content") or "")
    urls = urls or dict(enumerate(map(_url, cited), 1))

    def link(found: re.Match[str]) -> str:
        numbers = [int(each) for each in found[1].split(",")] if found[1] else []
        if not numbers or not all(map(urls.get, numbers)):
            return found[0]
        return "".join(f"[[{number}]]({urls[number]})" for number in numbers)

    linked = _REFERENCE.sub(link, text)
    sources = [url for url in dict.fromkeys(map(_url, cited)) if url]
    if not text.strip() or linked != text or any(url.partition("?")[0] in text for url in sources):
        return linked
    return f"{text}\n\n{' '.join(f'[[{n}]]({url})' for n, url in enumerate(sources, 1))}" if sources else text


def _by_place(cited: Sequence[dict[str, Any]], written: str) -> dict[int, str]:
    """The sources whose annotations point at a `[1]` in the text as the model wrote it."""
    urls = {}
    for each in cited:
        start, end = each.get("start_index"), each.get("end_index")
        if type(start) is type(end) is int and (found := re.search(r"\[(\d{1,3})\]$", written[start:end])):
            urls[int(found[1])] = _url(each)
    return urls


def _url(source: object) -> str:
    """A web address that cannot break out of a Markdown link, or nothing."""
    url = source.get("url") if isinstance(source, dict) else source
    if not isinstance(url, str) or not url.startswith(("https://", "http://")):
        return ""
    return quote(url, safe="%/:?#@!$&'*+,;=~", errors="replace")
