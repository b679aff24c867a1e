import pytest

from collmbo_bot.core.remarks import remarks_on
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
    (remark,) = remarks_on(parse_settings(environment))

    assert cause in remark
