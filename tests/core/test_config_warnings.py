import pytest

from collmbo_bot.core.config_warnings import config_warnings
from collmbo_bot.settings import parse_settings


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"LLM_MODEL": "openai/a", "LITELLM_MODEL": "openai/b"}, "because LLM_MODEL is set"),
        ({"REDACT_EMAIL_PATTERN": "@"}, "until you set REDACTION_ENABLED=true"),
        ({"VECTOR_STORE_PROVIDER": "bedrock"}, "until you set VECTOR_STORE_IDS"),
    ],
)
def test_a_setting_that_has_no_effect_is_named_with_the_cause(environment, cause):
    (warning,) = config_warnings(parse_settings(environment))

    assert cause in warning
