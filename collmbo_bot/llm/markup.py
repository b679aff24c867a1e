"""Takes a model's own markup out of its text as it streams: reasoning, wrappers, markers and calls.

Code is left alone, and so is a tag that a sentence only mentions. How the text is split changes nothing.
"""

import re
from collections.abc import Callable

import regex

_THINK = r"(?:\w{1,10}:)?(?:think|thinking|thought|reasoning)"
_REASONING_STARTS = (
    rf"<{_THINK}>",
    r"\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>",
    r"<\|channel>thought|<\|channel\|>analysis<\|message\|>",
)
_REASONING_ENDS = (rf"</{_THINK}>", r"\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>|<channel\|>")
# Each takes in the first character of the call, which a mention of the tag lacks.
_CALL_STARTS = (
    r"<(?:\w{1,10}:)?(?:tool_?calls?|TOOLCALL|tool_use|tool_code|function_?calls?)>(?:\s{0,20}[{\[<`]|\n?[A-Za-z_])",
    r"\[TOOL_(?:CALLS|REQUEST)\](?:\s{0,20}[{\[]|[A-Za-z_])",
    r"<function=[\w.-]{1,80}>|<(?:\w{1,10}:)?invoke name=\"",
    r"<[|｜](?:tool[_▁]call|python_tag\|>\S|DSML|START_ACTION|channel\|>(?:commentary|analysis) to=)",
)
_MARKERS = (
    # Tokens of a chat template.
    r"<\|(?:im_end|eot_id|eom_id|endoftext|end|return|(?:begin|end)_of_(?:box|solution)|(?:START|END)_RESPONSE)\|>",
    r"<\|(?:im_)?start\|>assistant|<\|channel\|>(?:final|commentary)<\|message\|>",
    r"<end_of_turn>|<｜end▁of▁sentence｜>",
    # Citations that only the provider's own app can show.
    r"\ue200entity\ue202\[\"[^\"]{0,40}\", ?\"(?P<words>[^\"]{1,200})\"[^\ue201]{0,400}\ue201",
    r"\ue200[a-z_]{1,20}\ue202[^\ue201]{0,800}\ue201|【[^【】†\n]{1,40}†[^【】\n]{0,200}】",
    r"<grok:render [^<>]{0,200}>(?s:.){0,300}?</grok:render>",
)
_KINDS = {
    "code": (r"`{1,20}|~{3,20}",),
    "reasoning": _REASONING_STARTS,
    "reasoning_end": _REASONING_ENDS,
    "call": _CALL_STARTS,
    "marker": _MARKERS,
    # We wrap people's messages in the first, and small models answer in kind.
    "wrapper": (r"<(?P<tag>message)(?: (?:from|at)=[^<>\n]{0,200})?>|<(?P<tag>cite) index=[^<>\n]{0,100}>",),
    "wrapper_end": (r"</(?P<tag>message|cite)>",),
}
# `regex`, because it can tell that a text which has yet to end may still match.
_MARKUP = regex.compile("|".join(f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _KINDS.items()))
_FIRST_CHARACTER = re.compile(r"[`~<\[◁【\ue200]")
_REASONING_END = re.compile("|".join((*_REASONING_ENDS, r"<\|end\|>")))
_LONGEST_END = 30
_SENTENCE_ENDS = ".!?。！？"
_OPENING_QUOTE = re.compile(r"""(?:[“‘「『(（\\]|(?<!\S)["'])$""")


class MarkupFilter:
    """Reads one answer. `feed` returns what can be shown at once, and `finish` the whole text."""

    def __init__(self) -> None:
        # The model wrote a call into its text. All from there on is left out.
        self.has_call = False
        self._read: Callable[[bool], bool] = self._read_prose
        self._buffer, self._position = "", 0
        self._kept: list[str] = []
        self._returned = 0
        # White space since the last kept word, in one piece for each side of any markup that was dropped.
        self._gaps = [""]
        self._code_end = re.compile("")
        self._reasoning: list[str] = []
        self._reasoning_is_mentioned = False
        self._before_lone_end: list[str] = []
        # For each kind of wrapper, whether its last opening tag was dropped.
        self._wrappers: dict[str, bool] = {}

    def feed(self, delta: str) -> tuple[bool, str]:
        """Return whether all earlier text turned out to be reasoning, and the text that is new."""
        kept = self._kept
        self._advance(delta, ended=False)
        new = "".join(self._kept[self._returned if kept is self._kept else 0 :])
        self._returned = len(self._kept)
        return kept is not self._kept, new

    def finish(self, *, is_whole_answer: bool = True) -> str:
        """Return all of the text. An answer is not whole if it was cut short, or if calls follow it."""
        self._advance("", ended=True)
        if is_whole_answer and self._kept and self._reasoning:
            # It never closed, so it was no reasoning.
            self._keep("".join(self._reasoning))
        if is_whole_answer and not self._kept:
            self._kept = self._before_lone_end
        return "".join(self._kept) + (self._gaps[0] if len(self._gaps) == 1 else "")

    def _advance(self, delta: str, *, ended: bool) -> None:
        self._buffer, self._position = self._buffer[self._position :] + delta, 0
        while not self.has_call and self._read(ended):
            pass
        if self.has_call:
            self._buffer = ""

    def _take(self, end: int) -> str:
        start, self._position = self._position, max(end, self._position)
        return self._buffer[start : self._position]

    def _read_prose(self, ended: bool) -> bool:
        """Like the other two readers, this takes one step, and returns False when it needs more text."""
        first = _FIRST_CHARACTER.search(self._buffer, self._position)
        self._keep(self._take(first.start() if first else len(self._buffer)))
        if not first:
            return False
        found = _MARKUP.match(self._buffer, self._position, partial=not ended)
        if not found:
            self._keep(self._take(first.end()))
        elif found.partial or (found["code"] and found.end() == len(self._buffer) and not ended):
            return False
        elif self._act_on(found):
            self._take(found.end())
            self._gaps.append("")
        else:
            self._keep(self._take(found.end()))
        return True

    def _act_on(self, found: regex.Match[str]) -> bool:
        """Change state as this markup demands, and return whether it is to be dropped."""
        last, gap = self._kept[-1][-1] if self._kept else "\n", "".join(self._gaps)
        starts_line = last == "\n" or "\n" in gap
        starts_sentence = starts_line or last in _SENTENCE_ENDS or len(self._gaps) > 1
        if run := found["code"]:
            if run[0] == "`" or starts_line:
                closing = rf"{run}[^\w\"']" if len(run) > 2 else rf"(?<!`){run}[^`]|\n"
                self._read, self._code_end = self._read_code, re.compile(closing)
            return False
        if not gap and _OPENING_QUOTE.search("".join(self._kept[-2:])[-2:]):
            self._reasoning_is_mentioned |= bool(found["reasoning"])
            return False
        if found["reasoning"]:
            if starts_sentence:
                self._read, self._reasoning = self._read_reasoning, [found[0]]
            self._reasoning_is_mentioned |= not starts_sentence
            return starts_sentence
        if found["reasoning_end"]:
            return (starts_sentence or not gap) and self._drop_all_as_reasoning()
        if found["wrapper"] or found["wrapper_end"]:
            return self._is_wrapper(found, starts_line)
        self._keep(found["words"] or "")
        self.has_call = bool(found["call"])
        return True

    def _drop_all_as_reasoning(self) -> bool:
        """Some chat templates write the opening tag themselves, so that only the closing one arrives."""
        if not self._reasoning_is_mentioned and self._kept:
            self._before_lone_end, self._kept = self._kept, []
        return not self._reasoning_is_mentioned

    def _is_wrapper(self, found: regex.Match[str], starts_line: bool) -> bool:
        if found["wrapper"]:
            self._wrappers[found["tag"]] = "=" in found[0] or not self._kept
        return self._wrappers.get(found["tag"], starts_line)

    def _read_code(self, ended: bool) -> bool:
        if end := self._code_end.search(self._buffer, self._position):
            # Its last character only shows that the run of backticks is over.
            self._keep(self._take(end.end() - 1))
            self._read = self._read_prose
            return True
        self._keep(self._take(len(self._buffer if ended else self._buffer.rstrip("`~"))))
        return False

    def _read_reasoning(self, ended: bool) -> bool:
        if end := _REASONING_END.search(self._buffer, self._position):
            self._take(end.end())
            self._read, self._reasoning = self._read_prose, []
            return True
        self._reasoning.append(self._take(len(self._buffer) - (0 if ended else _LONGEST_END)))
        return False

    def _keep(self, text: str) -> None:
        """White space waits for the next word, so that dropped markup leaves no hole."""
        words = text.strip()
        self._gaps[-1] += text[: len(text) - len(text.lstrip())]
        if words:
            gap = max(self._gaps, key=lambda each: (each.count("\n"), len(each)))
            self._kept.append((gap if self._kept or len(self._gaps) == 1 else "") + words)
            self._gaps = [text[len(text.rstrip()) :]]
