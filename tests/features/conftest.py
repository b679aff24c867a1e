from tests.engine.conftest import database  # noqa: F401
from tests.store.conftest import url  # noqa: F401
