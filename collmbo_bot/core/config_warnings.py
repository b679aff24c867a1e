"""What to tell the operator of variables that do not do what they seem to."""

import difflib
from collections.abc import Iterable, Iterator, Mapping

from collmbo_bot.core.visible import visible
from collmbo_bot.settings import Settings

_FORMATTING = "Answers are always written in Markdown, which Slack renders. Remove it."
_CACHING = "Prompts are cached wherever the model allows, for the provider's default time. Remove it."

# Settings of iwamot/collmbo. Passing over any of these sends no more to the model than it would have.
WITHOUT_EFFECT = {
    "SLACK_APP_LOG_LEVEL": "Set LOG_LEVEL instead.",
    "SLACK_UPDATE_TEXT_BUFFER_SIZE": "Updates are paced to Slack's rate limits. Remove it.",
    "SLACK_LOADING_CHARACTER": "Slack shows its own sign while an answer streams. Remove it.",
    "SLACK_FORMATTING_ENABLED": _FORMATTING,
    "TRANSLATE_MARKDOWN": _FORMATTING,
    "PROMPT_CACHING_ENABLED": _CACHING,
    "PROMPT_CACHING_TTL": _CACHING,
}
# Two swapped letters in POLICY are this alike.
_NEAR = 0.83


def config_warnings(settings: Settings) -> Iterator[str]:
    given = {name.upper() for name, value in settings.environment.items() if value.strip()}
    names = _names()
    for old, new in names.items():
        if old in given and old != new:
            if new in given:
                yield f"{old} has no effect, because {new} is set. Remove it."
            # That one is as good a name as LLM_MODEL.
            elif old != "LITELLM_MODEL":
                yield f"{old} is an old name, which still works. Rename it {new}."
    for name, advice in WITHOUT_EFFECT.items():
        if name in given:
            yield f"{name} has no effect here. {advice}"
    if not settings.redaction_enabled:
        for name in settings.redaction_patterns:
            yield f"{name} has no effect until you set REDACTION_ENABLED=true."
    if settings.vector_store_provider and not settings.vector_store_ids:
        yield "VECTOR_STORE_PROVIDER has no effect until you set VECTOR_STORE_IDS."
    yield from _near_misses(settings.dotenv_names, names)


def _near_misses(saved: Iterable[str], names: Mapping[str, str]) -> Iterator[str]:
    for name in map(str.upper, saved):
        if name in names or name in WITHOUT_EFFECT:
            continue
        near = difflib.get_close_matches(name, names, n=1, cutoff=_NEAR)
        # AWS_SECRET_KEY is another program's, and no slip for SECRET_KEY.
        if near and not name.endswith(f"_{near[0]}"):
            yield f".env: {visible(name)} is not a setting. Did you mean {names[near[0]]}?"


def _names() -> dict[str, str]:
    """Each name that a setting is read from, and the setting's own."""
    return {
        alias.upper(): name.upper()
        for name, field in Settings.model_fields.items()
        if field.description
        for alias in getattr(field.validation_alias, "choices", [name])
    }
