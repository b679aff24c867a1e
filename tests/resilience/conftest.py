# The in-process bot and its broker.
from tests.engine.conftest import _provider, bot, broker, model, start  # noqa: F401
