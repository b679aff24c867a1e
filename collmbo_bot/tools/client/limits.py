"""How much a server may send, and how long it may take. Times are in seconds."""

from collmbo_bot.core.ram_budget import MAX_JSON_VALUES
from collmbo_bot.locales.phrases import phrase

MAX_MESSAGE_BYTES = 32_000_000
TOO_LARGE = phrase(
    "it sent more than the limit of {count} MB in one reply", count=MAX_MESSAGE_BYTES // 1_000_000
)
TOO_MANY_VALUES = phrase(
    "it sent more than the limit of {count} JSON values in one reply", count=f"{MAX_JSON_VALUES:,}"
)

# For each of a server's lists: tools, prompts, resources, templates.
MAX_LIST_ITEMS = 5_000
MAX_LIST_PAGES = 500
LIST_SECONDS = 30.0

# Messages that no request awaits. Past the first, notifications are skipped; at the second, reading pauses.
MAX_HANDLED_A_SECOND = 200
MAX_READ_A_SECOND = 2_000
# Questions of one call that wait for the person at the same time.
MAX_QUESTIONS = 10

# Lines of a stdio server's output that are not MCP, within STRAY_SECONDS.
MAX_STRAY_LINES = 20_000
STRAY_SECONDS = 10.0
# Lines of its stderr that are logged, within the same time.
MAX_LOGGED_LINES = 1_000

CONNECT_SECONDS = 10.0
REMOTE_START_SECONDS = 30.0
# `uvx` and `npx` download the server first.
STDIO_START_SECONDS = 180.0
