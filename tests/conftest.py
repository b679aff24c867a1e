import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.harness")
pytest_plugins = ["tests.addresses", "tests.programs", "tests.harness.fixtures"]

# Our libraries call out by default.
os.environ.update(
    LITELLM_OFFLINE_MODE="true",
    LITELLM_MODE="PRODUCTION",
    AWS_EC2_METADATA_DISABLED="true",
    UV_PYTHON_DOWNLOADS="never",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
