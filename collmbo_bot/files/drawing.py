"""Draws a line or bar chart as a PNG."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BytesIO
from itertools import groupby, pairwise

from noto_cjk_sans_jp_regular import FONT_PATH  # type: ignore[import-untyped]
from PIL import Image, ImageDraw, ImageFont

from collmbo_bot.files.series import TIMESTAMP, Series

# Drawn at twice the size that is sent, because Pillow does not smooth its lines.
_WIDTH, _HEIGHT, _MARGIN, _GAP = 2400, 1350, 70, 24
# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_INK, _GRID = "#222222", "#E2E2E2"
_MIDNIGHT = re.compile(r"[T ]00:00(:00(\.0+)?)?(Z|[+-]\d\d:\d\d)?$")


@dataclass(frozen=True)
class _Plot:
    """The area between the axes, and what is drawn in and under it."""

    pen: ImageDraw.ImageDraw
    left: float
    top: float
    right: float
    bottom: float
    # Where each label stands, in order: its time, or else its index.
    places: Sequence[float]
    # The least distance between two of them.
    step: float
    low: float
    high: float

    @property
    def slot(self) -> float:
        return (self.right - self.left) * self.step / (self.places[-1] - self.places[0] + self.step)

    def x(self, index: int) -> float:
        return self.left + ((self.places[index] - self.places[0]) / self.step + 0.5) * self.slot

    def y(self, value: float) -> float:
        return self.bottom - (value - self.low) / (self.high - self.low) * (self.bottom - self.top)

    def label(self, labels: Sequence[str], font: ImageFont.FreeTypeFont, *, every_one: bool) -> None:
        labels = [" ".join(label.split()) for label in labels]
        widest = (
            min(500, max(font.getlength(label[:50]) for label in labels[:: len(labels) // 50 + 1])) + 2 * _GAP
        )
        # A bar says nothing without its name, so a few bars keep theirs, in smaller type if need be.
        apart = self.slot if every_one and len(labels) <= 16 else max(widest, self.slot)
        room = apart - _GAP / 2
        font = font if widest - 2 * _GAP <= room else font.font_variant(size=24)
        free = -math.inf
        for index, label in enumerate(labels):
            if (x := self.x(index)) < free:
                continue
            text, free = _fitted(label, font, room), x + apart - 1
            if (half := font.getlength(text) / 2) + x < _WIDTH + _GAP * 2:
                self.pen.line([(x, self.bottom), (x, self.bottom + 12)], _INK, 2)
                self.pen.text((min(max(x, half), _WIDTH - half), self.bottom + 48), text, _INK, font, "mm")

    def line(self, column: Mapping[int, float | None], colour: str) -> None:
        for _, run in groupby(column.items(), lambda point: point[1] is None):
            points = [(self.x(index), self.y(value)) for index, value in run if value is not None]
            self.pen.line(points, colour, 5)
            for point in points if len(column) <= 40 or len(points) == 1 else ():
                self.pen.circle(point, 8, colour)

    def bars(self, column: Mapping[int, float | None], number: int, of: int) -> None:
        width = max(self.slot * 0.7 / of, 2)
        for index, value in column.items():
            if value is not None:
                left, ends = self.x(index) + (number - of / 2) * width, (self.y(0), self.y(value))
                self.pen.rectangle((left, min(ends), left + width, max(ends)), _COLOURS[number])


def draw(series: Series, title: str, *, bars: bool) -> bytes:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.truetype(str(FONT_PATH), 34)
    heading = font.font_variant(size=54)
    pen.text((_MARGIN, 80), _fitted(title, heading, _WIDTH - 2 * _MARGIN), _INK, heading, "lm")
    _legend(pen, font, list(series.values))
    numbers = [value for column in series.values.values() for value in column.values() if value is not None]
    # A bar's length is its value only if it starts at zero.
    marks = ticks([*numbers, 0] if bars else numbers)
    left = _MARGIN + max(map(font.getlength, marks.values())) + _GAP
    places = series.times or range(len(series.labels))
    step = min((after - before for before, after in pairwise(places) if after > before), default=1)
    plot = _Plot(pen, left, 230, _WIDTH - _MARGIN, _HEIGHT - 120, places, step, min(marks), max(marks))
    for value, text in marks.items():
        pen.line([(left, plot.y(value)), (plot.right, plot.y(value))], _GRID if value else _INK, 2)
        pen.text((left - _GAP, plot.y(value)), text, _INK, font, "rm")
    plot.label(_dated(series.labels), font, every_one=bars and not series.times)
    for number, column in enumerate(series.values.values()):
        if bars:
            plot.bars(column, number, len(series.values))
        else:
            plot.line(column, _COLOURS[number])
    picture.reduce(2).save(out := BytesIO(), "png")
    return out.getvalue()


def ticks(numbers: Sequence[float]) -> dict[float, str]:
    """Return round values that span the numbers, each with its label."""
    low, high = min(numbers), max(numbers)
    if high - low < max(abs(high) * 1e-9, 1e-30):
        spare = abs(high) / 10 if abs(high) > 1e-20 else 1
        low, high = low - spare, high + spare
    power = math.floor(math.log10((high - low) / 7))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= (high - low) / 7.01)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    form = f",.{decimals}f" if decimals < 15 and max(-low, high) < 1e18 else ".10g"
    return {
        n * step: format(n * step, form) for n in range(math.floor(low / step), math.ceil(high / step) + 1)
    }


def _legend(pen: ImageDraw.ImageDraw, font: ImageFont.FreeTypeFont, names: Sequence[str]) -> None:
    x: float = _MARGIN
    for name, colour in zip(names, _COLOURS, strict=False):
        text = _fitted(name, font, (_WIDTH - 2 * _MARGIN) / len(names) - 80)
        pen.rectangle((x, 152, x + 28, 180), colour)
        pen.text((x + 40, 166), text, _INK, font, "lm")
        x += font.getlength(text) + 80


def _dated(labels: Sequence[str]) -> Sequence[str]:
    """Write timestamps as people read them, and leave out a time that is midnight in all of them."""
    if all(map(TIMESTAMP.fullmatch, labels)):
        labels = [f"{datetime.fromtimestamp(int(label[:10]), UTC):%Y-%m-%d %H:%M}Z" for label in labels]
    return [_MIDNIGHT.sub("", label) for label in labels] if all(map(_MIDNIGHT.search, labels)) else labels


def _fitted(text: str, font: ImageFont.FreeTypeFont, width: float) -> str:
    text = " ".join(text.split())[:200]
    while len(text) > 1 and font.getlength(text) > width:
        text = f"{text[:-2]}…"
    return text
