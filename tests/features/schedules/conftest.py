from tests.store.conftest import database, queue, url  # noqa: F401
