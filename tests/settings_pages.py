"""Writes `.env.example` and the table in docs/settings.md from settings.py: `python -m tests.settings_pages`."""

import textwrap
from pathlib import Path

from collmbo_bot.settings import Settings

ROOT = Path(__file__).parent.parent
REQUIRED = ("slack_bot_token", "slack_app_token", "llm_model")
TABLE = "| Variable | Default | Meaning |\n|---|---|---|\n"


def declared():
    """Each setting's name, default and description."""
    for name, field in Settings.model_fields.items():
        if field.description:
            default = field.default
            shown = (
                ""
                if default in (None, ())
                else str(default).lower()
                if isinstance(default, bool)
                else default
            )
            yield name, shown, field.description


def env_example():
    entries = ["# Copy this file to .env. An empty value means unset. docs/settings.md has the same list."]
    for name, default, description in declared():
        comment = textwrap.fill(description, 100, initial_indent="# ", subsequent_indent="# ")
        entries.append(f"{comment}\n{'' if name in REQUIRED else '#'}{name.upper()}={default}")
        if name == "llm_model":
            entries.append("# The provider's own key, named as LiteLLM names it.\nOPENAI_API_KEY=")
    return "\n\n".join(entries) + "\n"


def settings_page():
    before, _, rest = (ROOT / "docs/settings.md").read_text().partition(TABLE)
    rows = [
        [
            f"`{name.upper()}`",
            "required" if name in REQUIRED else f"`{default}`" if default != "" else "",
            meaning,
        ]
        for name, default, meaning in declared()
    ]
    table = "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows)
    return before + TABLE + table + rest[rest.index("\n## ") :]


PAGES = {".env.example": env_example, "docs/settings.md": settings_page}

if __name__ == "__main__":
    for path, write in PAGES.items():
        (ROOT / path).write_text(write())
