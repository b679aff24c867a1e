"""Measured figures, and the table, JSON and chart that show them."""

import html
import math
from dataclasses import asdict, dataclass

from rich import box
from rich.markup import escape
from rich.table import Table

_CHARTED = (
    *("first word", "first word, follow-up", "first word, in a thread", "first word, 20 at once"),
    *("chat", "tools", "burst, 95th percentile"),
)


@dataclass(frozen=True)
class Figure:
    name: str
    # None if an answer was lost or wrong.
    measured: float | None
    unit: str
    # The least that any host could take, or the same work at the small size.
    floor: float | None = None
    # The target is one of these: a multiple of the floor, an amount over it, a ceiling or a minimum.
    times: float | None = None
    over: float | None = None
    most: float | None = None
    least: float | None = None

    @property
    def ratio(self):
        return self.measured / self.floor if self.floor and self.measured is not None else None

    @property
    def target(self):
        forms = {
            "×{:g}": self.times,
            "+{:g} {}": self.over,
            "≤ {:,g} {}": self.most,
            "≥ {:,g} {}": self.least,
        }
        return next((form.format(n, self.unit).strip() for form, n in forms.items() if n is not None), "")

    @property
    def met(self):
        """None if there is no target."""
        if self.measured is None:
            return False
        if self.times is not None:
            return self.ratio <= self.times
        if self.over is not None:
            return self.measured <= self.floor + self.over
        if self.most is not None:
            return self.measured <= self.most
        return None if self.least is None else self.measured >= self.least

    def as_json(self):
        return asdict(self) | {"ratio": self.ratio, "target": self.target, "met": self.met}

    def show(self, value):
        if value is None:
            return "wrong"
        digits = 3 if self.unit == "s" else 0 if value >= 100 or value == int(value) else 1
        return f"{value:,.{digits}f} {self.unit}".strip()


def table(figures, baseline):
    others = {figure.name: figure for figure in baseline}
    shown = Table("work", box=box.MARKDOWN)
    for heading in "measured", "floor", "ratio", "target", "", *(["baseline", "ratio"] if baseline else []):
        shown.add_column(heading, justify="right")
    for figure in figures:
        verdict = {True: "[green]met", False: "[red]missed", None: ""}[figure.met]
        floor = "" if figure.floor is None else figure.show(figure.floor)
        cells = [figure.show(figure.measured), floor, _ratio(figure), figure.target, verdict]
        if other := others.get(figure.name):
            cells += [other.show(other.measured), _ratio(other)]
        shown.add_row(escape(figure.name), *cells)
    return shown


def chart(figures, baseline):
    """Each wait as a multiple of its floor."""
    sides = [("Collmbo", "#1a7f64", figures), ("Strands Agent in a Bolt listener", "#9aa0a6", baseline)]
    bars = [
        (name, label, colour, figure.ratio)
        for name in _CHARTED
        for label, colour, side in sides
        for figure in side
        if figure.name == name and figure.ratio
    ]
    left, y, parts, previous = 160, 34, [], None
    scale = 400 / math.ceil(max((bar[-1] for bar in bars), default=1))
    for name, _, colour, ratio in bars:
        if name != previous:
            y, previous = y + 8, name
            parts.append(f'<text x="{left - 8}" y="{y + 11}" text-anchor="end">{html.escape(name)}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{ratio * scale:.1f}" height="13" fill="{colour}"/>')
        parts.append(f'<text x="{left + ratio * scale + 5:.1f}" y="{y + 11}">{ratio:.2f}×</text>')
        y += 16
    for number, (label, colour) in enumerate(dict.fromkeys(bar[1:3] for bar in bars)):
        x = left + number * 100
        parts.append(f'<rect x="{x}" y="14" width="11" height="11" fill="{colour}"/>')
        parts.append(f'<text x="{x + 16}" y="24">{label}</text>')
    floor = left + scale
    parts.append(f'<path d="M{floor:.1f} 36V{y + 4}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(f'<text x="{floor:.1f}" y="{y + 18}" text-anchor="middle">the floor</text>')
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 620 {y + 28}" {font}>'
    title = '<title>Waits, as multiples of the floor</title><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, title, *parts, "</svg>\n"])


def _ratio(figure):
    return "" if figure.ratio is None else f"{figure.ratio:.3f}"
