"""Masks personal data in text that is on its way to the model."""

import re
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace

import regex
from stdnum import luhn
from stdnum.jp import in_ as my_number
from stdnum.us import ssn

from collmbo_bot.core.escapes import remembering
from collmbo_bot.core.messages import Completion, Message, Model, Prompt, Retracted, Text, ToolMessage
from collmbo_bot.guard.secret_masking import masked_message
from collmbo_bot.settings import SetupError

WITHHELD = "[REDACTED: a redaction pattern took too long on this text]"
_UNMASKABLE = "\n[Its images, sounds and files are left out: personal data in them cannot be masked.]"
# How each mask begins.
MASKS = ("[EMAIL]", "[PHONE]", "[CARD]", "[SSN]", "[MY NUMBER]", "[REDACTED")

MaskedSpan = tuple[int, int, str]

# Full-width forms, dashes and spaces, each to one ASCII character so that positions still hold.
_PLAIN = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "‐‑‒–—―−\u3000\xa0\u202f\u2009", "-------    "
)
# Many servers write JSON with all but ASCII escaped, and a model reads it as easily.
_ESCAPED = re.compile(r"\\u([0-9a-fA-F]{4})")
# The long-vowel mark typed for a hyphen, and JSON's short escapes, whose letters would pass for part of a word.
_DISGUISED = re.compile(r"[ーｰ](?<=\d.)(?=\d)|\\[nrt]")

# Found from its @, so that a long word is not read once for each of its letters.
_EMAIL = regex.compile(
    r"@(?<=([A-Za-z0-9_][\w.%+'-]*)@)(?!\dx\.[a-z]{3,4}\b)(?:[A-Za-z0-9-]++\.){1,20}[A-Za-z]{2,}+",
    regex.ASCII,
)

_MANY_DIGITS = re.compile(r"\d(?:[ .()-]{0,3}\d){6,}+", re.ASCII)
# Room for a label before a number, and a unit after it.
_MARGIN = 48
# Neither part of a longer word, number or id, nor an amount.
_START = r"(?<![\w$¥￥€£])(?<!\d\.)(?<!\w-)(?<!\d\d:)"
_END = r"(?![0-9A-WYZa-wyz]|[._-]\d|-[A-Za-z]| ?(?:円|ドル|株|%|(?:USD|JPY|EUR|yen)\b))"
_AFTER_LABEL = r"(?:[ _-]?(?:number|no|is|番号)){0,2}[\s\"':=#.*はが、「]{0,6}"
_CALLED_AN_ID = re.compile(
    r"(?:(?:order|invoice|transaction|tracking|price|amount|total|volume|注文|受注|発注|伝票|取引|追跡|約定)"
    rf"(?:s?/|[ _-]?id)?{_AFTER_LABEL}|(?<![a-z])id{_AFTER_LABEL})\Z",
    re.IGNORECASE,
)
_SAYS_NUMBER = re.compile(r".id|number|no\b|#|番号", re.IGNORECASE)
_PERSONAL_ID = re.compile(r"card|tax|national|personal|個人", re.IGNORECASE)
_DATE_LIKE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d|(?:(?:19|20)\d\d){3}")


@dataclass(frozen=True)
class _Shape:
    mask: str
    pattern: re.Pattern[str]
    # Judges the digits alone.
    valid: Callable[[str], object]

    def spans(self, text: str, *window: int) -> Iterator[MaskedSpan]:
        for found in self.pattern.finditer(text, *window):
            start, end = found.span(1)
            if self.valid(re.sub(r"\D", "", found[1])) and not _called_an_id(text, start, found[1]):
                yield start, end, self.mask


def _alone(mask: str, number: str, valid: Callable[[str], object] = bool) -> _Shape:
    # A look-ahead, so that a candidate that fails its check hides no other that overlaps it.
    return _Shape(mask, re.compile(rf"(?=[\d+(]){_START}(?=({number}){_END})", re.ASCII), valid)


def _labelled(mask: str, label: str, number: str, valid: Callable[[str], object] = bool) -> _Shape:
    pattern = rf"(?:{label})-?{_AFTER_LABEL}({number}){_END}"
    return _Shape(mask, re.compile(pattern, re.ASCII | re.IGNORECASE), valid)


def _is_card(digits: str) -> bool:
    return bool(re.match(r"[3-6]|2[2-7]", digits) and luhn.is_valid(digits))


_SHAPES = (
    _alone("[CARD]", r"\d{13,19}|\d{4}([ .-])(?:\d{4}\2\d{4}\2\d{3,4}|\d{6}\2\d{4,5})", _is_card),
    _alone("[CARD]", r"\d{4}([ -])\d{4}\2\d{4}\2\d{4}\2\d{3}", _is_card),
    _alone(
        "[MY NUMBER]",
        r"\d{12}|\d{4}-\d{4}-\d{4}|(?<!\b\d{4} )\d{4} \d{4} \d{4}(?! \d{4}\b)",
        lambda digits: not _DATE_LIKE.fullmatch(digits) and my_number.is_valid(digits),
    ),
    _labelled("[MY NUMBER]", "マイナンバー|個人番号|my[ _]?number", r"\d{4}[ -]?\d{4}[ -]?\d{4}"),
    _alone("[SSN]", r"\d{3}-\d\d-\d{4}", ssn.is_valid),
    _labelled("[SSN]", "ssn|social[ _]security", r"\d{3}[ .-]?\d\d[ .-]?\d{4}"),
    # With a country code. Those of a known length come first, so that a number after them stays.
    _alone(
        "[PHONE]",
        r"\+1(?:[ .()-]{0,2}\d){10}|\+81[ -]?(?:\(0\)|0)?[ -]?(?:[5789]0|[1-9])(?:[ .()-]{0,2}\d){8}"
        r"|\+[2-9](?!\d* \d{4}-\d\d-\d\d\b)(?:[ ()-]{0,2}\d){9,14}|\+[2-9]\d{0,2}(?:\.\d{1,4}){3,5}",
        lambda digits: len(digits) >= 10,
    ),
    # Japan's, and others that begin with a zero.
    _alone(
        "[PHONE]",
        r"0[5789]0\d{8}|0[1-9]\d{8}|0[1-9]\d{0,3}[ -]\d{6,8}"
        r"|(?:\(0[1-9]\d{0,3}\)[ -]?|0[1-9]\d{0,3}(?: ?[-(] ?|[ .]))\d{1,4}(?: ?[-)] ?|[ .])\d{3,4}",
        lambda digits: len(digits) in {10, 11},
    ),
    _alone("[PHONE]", r"(?:1[ .-]?)?\(\d{3}\)[ -]?\d{3}[ .-]?\d{4}|(?:1[.-])?[1-9]\d\d([.-])\d{3}\2\d{4}"),
    _labelled(
        "[PHONE]",
        r"(?<![a-z])(?:tel|fax|mobile|call(?: me)?(?: at| on))|phone|電話|携帯",
        r"(?!\d{4}-\d\d-\d\d\b)\+?\(?(?:\d{3} \d{3} \d{4}|\d(?:[()-]{0,2}\d){6,14})",
    ),
)


class Redactor:
    def __init__(self, patterns: Mapping[str, str] | None = None, seconds: float = 2.0) -> None:
        """Patterns go by their setting. Each may take `seconds` on a text, and as much again a million characters."""
        self._seconds = seconds
        self._known_spans = remembering(self._spans)
        self._patterns = []
        for setting, pattern in (patterns or {}).items():
            try:
                self._patterns.append(regex.compile(pattern))
            except (regex.error, RecursionError) as error:
                raise SetupError(f"{setting}: not a regular expression: {error}.") from None

    def mask(self, text: str, *, same_length: bool = False) -> str:
        """With `same_length`, positions in the text still hold."""
        try:
            spans = self._known_spans(text)
        except TimeoutError:
            return WITHHELD
        pieces: list[str] = []
        done = 0
        for start, end, mask in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += (
                    text[done:start],
                    mask.ljust(end - start, "*")[: end - start] if same_length else mask,
                )
            elif same_length:
                pieces.append("*" * (end - done))
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> list[MaskedSpan]:
        decoded = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
        plain = _DISGUISED.sub(_undisguised, decoded.translate(_PLAIN))
        spans = [span for form in {decoded, plain} - {text} for span in self._users(form)]
        spans += [(found.start(1), found.end(), "[EMAIL]") for found in _EMAIL.finditer(plain)]
        for start, end in _around_numbers(plain):
            spans += [span for shape in _SHAPES for span in shape.spans(plain, start, end)]
        # Each escape stands for one character, and is five longer.
        escapes = [found.start() - 5 * count for count, found in enumerate(_ESCAPED.finditer(text))]
        return self._users(text) + [
            (start + 5 * bisect_left(escapes, start), end + 5 * bisect_left(escapes, end), mask)
            for start, end, mask in spans
        ]

    def _users(self, text: str) -> list[MaskedSpan]:
        timeout = self._seconds * (1 + len(text) / 1e6)
        matches = (found for pattern in self._patterns for found in pattern.finditer(text, timeout=timeout))
        return [(found.start(), found.end(), "[REDACTED]") for found in matches if found[0]]


@dataclass(frozen=True)
class RedactedModel:
    """A model that is shown no personal data."""

    model: Model
    redactor: Redactor

    @property
    def input_tokens(self) -> int:
        return self.model.input_tokens

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        # The system prompt holds servers' instructions.
        system, messages = self.redactor.mask(prompt.system), list(map(self._message, prompt.messages))
        return self.model.complete(replace(prompt, system=system, messages=messages))

    def _message(self, message: Message) -> Message:
        message = masked_message(message, self.redactor.mask)
        if isinstance(message, ToolMessage) and message.media:
            return replace(message, text=message.text + _UNMASKABLE, media=())
        return message


def _around_numbers(text: str) -> list[list[int]]:
    """Most text holds no long number, and need not be searched for each shape."""
    windows: list[list[int]] = []
    for found in _MANY_DIGITS.finditer(text):
        if windows and found.start() - _MARGIN <= windows[-1][1]:
            windows[-1][1] = found.end() + _MARGIN
        else:
            windows.append([max(0, found.start() - _MARGIN), found.end() + _MARGIN])
    return windows


def _undisguised(found: re.Match[str]) -> str:
    return "\n\n" if found[0].startswith("\\") else "-"


def _called_an_id(text: str, start: int, number: str) -> bool:
    """One id in ten passes a check digit by chance, so the words before it decide."""
    label = _CALLED_AN_ID.search(text, max(0, start - 32), start)
    if label is None or "\n" in label[0]:
        return False
    # "ご注文は0120-123-456まで" gives a number to call.
    if (number[0] == "0" or not number.isdigit()) and not _SAYS_NUMBER.search(label[0]):
        return False
    return not _PERSONAL_ID.search(text, max(0, label.start() - 10), label.start())
