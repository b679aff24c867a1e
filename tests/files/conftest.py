from tests.engine.conftest import _provider, bot, broker, model, start  # noqa: F401
