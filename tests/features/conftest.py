from tests.store.conftest import url  # noqa: F401
