"""What each family of models demands of tools and attachments."""

import re
from dataclasses import dataclass

_IMAGES = frozenset({"image/png", "image/jpeg", "image/webp"})


@dataclass(frozen=True)
class Dialect:
    # Schemas have no references, and only OpenAPI's keywords.
    openapi: bool = False
    hyphens: bool = True
    # A pattern. An argument whose name doesn't match goes by an alias.
    argument_names: str = "(?s).*"
    max_tools: int = 128
    image_types: frozenset[str] = _IMAGES | {"image/gif"}
    # Otherwise they follow the results, in a user message.
    images_in_results: bool = False
    # It caches only up to the points that a request marks.
    cache_points: bool = False
    # LiteLLM sends a result that is a JSON object as a protobuf Struct, whose numbers are all doubles.
    rounds_numbers: bool = False


OPENAI = Dialect()
CLAUDE = Dialect(
    argument_names="[A-Za-z0-9_.-]{1,64}", max_tools=1000, images_in_results=True, cache_points=True
)
# For Gemini, LiteLLM deletes each key named "strict", even a property.
GEMINI = Dialect(
    openapi=True,
    argument_names="(?!strict$)[A-Za-z_][A-Za-z0-9_]{0,63}",
    max_tools=512,
    image_types=_IMAGES | {"image/heic", "image/heif"},
    rounds_numbers=True,
)
NOVA = Dialect(openapi=True, hyphens=False, images_in_results=True, cache_points=True)

_FAMILIES = {"claude|^anthropic": CLAUDE, "gemini": GEMINI, r"(^|[./])nova\b": NOVA}


def dialect_of(model: str) -> Dialect:
    return next((each for name, each in _FAMILIES.items() if re.search(name, model, re.IGNORECASE)), OPENAI)
