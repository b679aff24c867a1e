"""Draws Slack messages as SVG, from their blocks. A kind of block that it cannot draw is an error."""

import re
from html import escape
from unicodedata import east_asian_width

from markdown_it import MarkdownIt

WIDTH, MARGIN, LEFT, LINE = 760, 20, 68, 22
GREY, GREEN, RED = "#616061", "#007a5a", "#c01343"
STYLES = {
    "plain": "",
    "bold": ' font-weight="bold"',
    "code": f' font-family="Menlo, Consolas, monospace" font-size="13" fill="{RED}"',
    "mention": ' fill="#1264a3"',
    "aside": f' font-size="12" fill="{GREY}"',
    "tick": f' font-weight="bold" fill="{GREEN}"',
}
CHARACTER_WIDTHS = {"bold": 8.4, "aside": 6.2}
# Slack shows a date in the reader's own words and zone. A fixed one keeps the picture the same from run to run.
ANY_TIME = "9:15"


def width(text, style="plain"):
    """Estimate a text's width in pixels, since the reader's browser chooses the font."""
    wide = sum(east_asian_width(character) in "WF" for character in text)
    return (len(text) + wide) * CHARACTER_WIDTHS.get(style, 7.6)


class Drawing:
    def __init__(self, names):
        self._names, self._shapes, self._top = names, [], MARGIN

    def message(self, message):
        name = self._names[message.user.id]
        self._box(MARGIN, self._top, 36, 36, "#4a154b" if message.from_bot else "#2b7cb3")
        self._label(MARGIN + 18, self._top + 24, name[0], "white")
        self._text([(name, "bold")])
        for block in message.blocks:
            getattr(self, f"_draw_{block['type']}")(block)
            self._top += 6
        self._top += 10

    def svg(self, caption):
        self._text([(caption, "aside")], MARGIN)
        height = self._top + 10
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
            ' font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1d1c1d">\n'
            f'<rect x="1" y="1" width="{WIDTH - 2}" height="{height - 2}" rx="8" fill="white" stroke="#ddd"/>\n'
            + "".join(f"{shape}\n" for shape in self._shapes)
            + "</svg>\n"
        )

    def _draw_rich_text(self, block):
        for part in block["elements"]:
            runs, top = [self._run(element) for element in part["elements"]], self._top
            indent = {"rich_text_section": 0, "rich_text_quote": 14}[part["type"]]
            self._text(runs, LEFT + indent)
            if indent:
                self._box(LEFT, top + 2, 4, self._top - top - 2, "#ddd")

    def _draw_markdown(self, block):
        style, runs = "plain", []
        for token in MarkdownIt().parseInline(block["text"])[0].children:
            style = {"strong_open": "bold", "strong_close": "plain", "text": style}[token.type]
            runs.append((token.content, style))
        self._text(runs)

    def _draw_task_card(self, block):
        self._box(LEFT, self._top + 2, width(block["title"]) + 40, LINE + 8, "#f8f8f8", "#ddd")
        self._top += 6
        self._text([({"complete": "✓ "}[block["status"]], "tick"), (block["title"], "plain")], LEFT + 10)
        self._top += 4

    def _draw_context(self, block):
        for element in block["elements"]:
            self._text([(element["text"], "aside")])

    def _draw_actions(self, block):
        self._buttons(block["elements"])

    def _draw_context_actions(self, block):
        for element in block["elements"]:
            self._buttons([element["positive_button"], element["negative_button"]])

    def _buttons(self, buttons):
        left = LEFT
        for button in buttons:
            label = button["text"]["text"]
            size, colour = width(label) + 24, {"primary": GREEN, "danger": RED}.get(button.get("style"))
            if left + size > WIDTH - MARGIN:
                left, self._top = LEFT, self._top + 36
            self._box(left, self._top + 2, size, 28, colour or "white", colour or "#bbb")
            self._label(left + size / 2, self._top + 21, label, "white" if colour else "#1d1c1d")
            left += size + 8
        self._top += 32

    def _run(self, element):
        if element["type"] == "user":
            return f"@{self._names[element['user_id']]}", "mention"
        if element["type"] == "date":
            return ANY_TIME, "plain"
        return element["text"], next(iter(element.get("style", {})), "plain")

    def _text(self, runs, left=LEFT):
        lines, used = [[]], 0
        for text, style in runs:
            for word in re.findall(r"[!-~]+ ?|.[、。]?|\n", text):
                if word == "\n" or used + width(word, style) > WIDTH - MARGIN - left:
                    lines.append([])
                    used = 0
                if not lines[-1] or lines[-1][-1][1] != style:
                    lines[-1].append(["", style])
                lines[-1][-1][0] += word.strip("\n")
                used += width(word, style)
        for line in lines:
            spans = "".join(f"<tspan{STYLES[style]}>{escape(text)}</tspan>" for text, style in line)
            self._shapes.append(f'<text x="{left}" y="{self._top + 16}">{spans}</text>')
            self._top += LINE

    def _label(self, middle, baseline, text, colour):
        self._shapes.append(
            f'<text x="{middle:.0f}" y="{baseline}" text-anchor="middle" fill="{colour}">{escape(text)}</text>'
        )

    def _box(self, left, top, wide, high, fill, stroke="none"):
        self._shapes.append(
            f'<rect x="{left:.0f}" y="{top}" width="{wide:.0f}" height="{high}" rx="4"'
            f' fill="{fill}" stroke="{stroke}"/>'
        )


def draw_thread(thread, caption):
    """Return a drawing of a person's message and the bot's replies, as they stand now."""
    drawing = Drawing({thread.root.user.id: thread.root.user.name.title(), thread.slack.bot.id: "Collmbo"})
    for message in thread.messages:
        drawing.message(message)
    return drawing.svg(caption)
