"""LITELLM_CALLBACK_MODULE_NAME: the operator's handler of LiteLLM's events."""

import litellm
from litellm.integrations.custom_logger import CustomLogger

from collmbo_bot.core.modules import describe_error, import_operator_module, show_log_lines
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import SetupError

_SETTING = "LITELLM_CALLBACK_MODULE_NAME"


def install_callbacks(name: str, secrets: Secrets) -> None:
    """Call it once every model is built, or the handler would take their rehearsals for requests."""
    module = import_operator_module(_SETTING, name, secrets)
    kind = getattr(module, "CallbackHandler", None)
    # LiteLLM would pass over an object of any other class without a word.
    if not (isinstance(kind, type) and issubclass(kind, CustomLogger)):
        raise SetupError(
            f"{_SETTING}: {name} needs a class CallbackHandler, based on LiteLLM's CustomLogger."
        )
    try:
        litellm.callbacks = [kind()]
    except Exception as error:
        raise SetupError(f"{_SETTING}: CallbackHandler() failed: {describe_error(error, secrets)}") from None
    litellm.disable_streaming_logging = False
    show_log_lines(module)
