"""Every setting, declared once. The only module that touches the environment."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from collmbo_bot.env_file import parse_env_file, unquoted
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.network import CA_VARIABLES, network_variables
from collmbo_bot.secret_names import secrets_in_environment
from collmbo_bot.text import decode_settings

MAX_FILE_BYTES = 5_000_000
MCP_YML = "config/mcp.yml"

# Read by LiteLLM as it loads: keep off the network, and leave `.env` to us.
_LIBRARY_SWITCHES = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_MODE": "PRODUCTION"}
# The names that iwamot/collmbo has, or had, for our settings.
_OTHER_NAMES = {
    "use_slack_locale": ["use_slack_language"],
    "llm_model": ["litellm_model"],
    "llm_timeout_seconds": ["litellm_timeout_seconds"],
    "llm_temperature": ["litellm_temperature"],
    "llm_max_tokens": ["litellm_max_tokens"],
    "system_prompt_template": ["litellm_system_text"],
    "image_input_enabled": ["image_file_access_enabled"],
    "pdf_input_enabled": ["pdf_file_access_enabled"],
    "tools_module_name": ["litellm_tools_module_name"],
}


class SetupError(Exception):
    """The operator must mend something. One line that names it and says how."""


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(value: str | None) -> str | None:
        if value is not None and not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _words(value: Any) -> Any:
    return re.findall(r"[^\s,|'\"、]+", value) if isinstance(value, str) else value


def _sites(names: tuple[str, ...]) -> tuple[str, ...]:
    sites = tuple(re.sub(r"\A(?:https?://)?(?:\*?\.)?|/\Z", "", name.lower()) for name in names)
    if not all(re.fullmatch(r"[\w-]+(?:\.[\w-]+)+|localhost", site) for site in sites):
        raise ValueError("write each as a domain with no port or path, such as example.com")
    return sites


def _server_urls(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    urls = [url for entry in value.split("|") if (url := entry.strip().strip("'\"").strip())]
    for number, url in enumerate(urls, start=1):
        if not re.match(r"https?://", url, re.IGNORECASE):
            raise ValueError(f'entry {number} has no http:// or https://. Separate the URLs with "|".')
        if re.search(r"\s|[,;]https?://", url):
            raise ValueError(
                f'entry {number} holds more than one URL, or a space. Separate the URLs with "|".'
            )
    return urls


def _module_name(value: str) -> str:
    name = value.removeprefix("./").removesuffix(".py").replace("/", ".")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
        raise ValueError("must name a module in the working directory, such as my_tools or examples.tools.")
    return name


def _extra_params(value: Any) -> Any:
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise ValueError(
            'must be a JSON object, such as {"top_p": 0.9}. In .env, put single quotes round it.'
        )
    if own := sorted(value.keys() & {"model", "messages", "stream", "stream_options", "n", "timeout"}):
        raise ValueError(f"cannot hold {own[0]}, which the bot sets itself.")
    tools = value.get("tools", [])
    if not isinstance(tools, list) or not all(isinstance(t, dict) and "function" not in t for t in tools):
        raise ValueError("tools must be a list of the provider's own tools, such as its web search.")
    return value


ModuleName = Annotated[str, AfterValidator(_module_name)]
WordList = Annotated[tuple[str, ...], BeforeValidator(_words)]
PublicUrl = Annotated[
    str,
    _shaped(
        r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d+)?(/[\w.-]+)*/?",
        "must be an address such as https://collmbo.example.com. Only localhost may do without HTTPS.",
    ),
]
Url = Annotated[str, _shaped(r"https?://\S+", "must be a URL that starts with http:// or https://.")]


class Settings(BaseModel):
    """Each field is the environment variable of the same name, in capitals."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        alias_generator=AliasGenerator(
            validation_alias=lambda name: AliasChoices(name, *_OTHER_NAMES.get(name, []))
        ),
    )

    slack_bot_token: Annotated[
        str | None,
        _shaped(r"(xoxe\.)?xoxb-[!-~]+", "must start with xoxb-. Copy it from OAuth & Permissions."),
    ] = Field(None, description="The Slack app's Bot User OAuth Token (xoxb-…).")
    slack_app_token: Annotated[
        str | None, _shaped(r"xapp-[!-~]+", "must start with xapp-. Make one under Basic Information.")
    ] = Field(None, description="An app-level token with the connections:write scope (xapp-…).")
    slack_api_url: Url = Field(
        "https://slack.com/api/",
        description="The address of Slack's Web API. Change it for GovSlack or a proxy.",
    )
    use_slack_locale: bool = Field(
        True,
        description="Whether cards and notices follow each person's Slack language. If false, they are in English.",
    )

    llm_model: str | None = Field(
        None,
        description="The model, as LiteLLM names it, such as openai/gpt-5.5. LITELLM_MODEL is another name for this.",
    )
    litellm_model_type: str | None = Field(
        None,
        description="The real model, if LLM_MODEL is an alias or an ARN. It tells the bot what the model can take.",
    )
    llm_fallback_models: WordList = Field(
        (), description="The models to try, in order, when LLM_MODEL fails."
    )
    llm_timeout_seconds: float = Field(
        120, gt=0, description="How long the model may send nothing before the bot gives up on a request."
    )
    llm_temperature: float | None = Field(
        None, ge=0, le=2, description="The model's temperature, from 0 to 2. It is sent only if you set it."
    )
    llm_max_tokens: int | None = Field(
        None,
        gt=0,
        description="The most tokens that one answer may have. By default, the model's own limit applies.",
    )
    llm_context_tokens: int | None = Field(
        None,
        ge=2048,
        description="The context window of LLM_MODEL. By default, the bot asks LiteLLM or the model's server.",
    )
    llm_reasoning_effort: Annotated[
        Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None,
        BeforeValidator(lambda value: value and value.lower()),
    ] = Field(None, description="How hard the model thinks: none, minimal, low, medium, high, xhigh or max.")
    llm_extra_params: Annotated[Mapping[str, Any], BeforeValidator(_extra_params)] | None = Field(
        None, description="A JSON object of further parameters to send to the provider of LLM_MODEL."
    )
    llm_max_rounds: int = Field(
        20,
        gt=0,
        description="How many rounds of tool calls one message may take. The bot then reports what it has found.",
    )
    system_prompt_template: str = Field(
        "You are Collmbo, a helpful colleague. Be accurate and brief, and use your tools where they help.",
        description="The start of the system prompt. {bot_user_id} stands for the bot's Slack id.",
    )
    litellm_drop_params: WordList = Field(
        (), description="Parameters that must never be sent to the model, such as temperature."
    )
    litellm_callback_module_name: ModuleName | None = Field(
        None, description="A Python module whose CallbackHandler gets LiteLLM's events."
    )
    image_input_enabled: bool = Field(True, description="Whether attached images reach the model.")
    pdf_input_enabled: bool = Field(True, description="Whether attached PDFs reach the model.")

    tools_module_name: ModuleName | None = Field(
        None, description="A Python module whose functions become tools, on a server named local."
    )
    vector_store_ids: WordList = Field(
        (), description="The ids of the vector stores that the model can search."
    )
    vector_store_provider: Annotated[str, AfterValidator(str.lower)] | None = Field(
        None,
        description="The provider that hosts the vector stores, as LiteLLM names it, such as openai or bedrock.",
    )
    vector_store_tool_description: str = Field(
        "Searches this organisation's own documents. Use it for questions that they may answer.",
        description="Tells the model what the vector stores hold.",
    )

    mcp_server_url: Annotated[tuple[str, ...], BeforeValidator(_server_urls)] = Field(
        (), description='Streamable HTTP URLs of MCP servers, separated by "|".'
    )
    mcp_config: str | None = Field(
        None,
        description="The path of a JSON file that lists MCP servers under mcpServers, or that JSON itself.",
    )
    mcp_read_only_tools: WordList = Field(
        (),
        description="Tools that only read and so need no approval, as server/tool patterns such as alpaca/get_*.",
    )
    trusted_sites: Annotated[WordList, AfterValidator(_sites)] = Field(
        (),
        description="Domains, such as example.com, that may get private data or a made-up address without approval.",
    )
    mcp_timeout_seconds: float = Field(900, gt=0, description="How long one tool call may take.")
    approval_timeout_seconds: float = Field(900, gt=0, description="How long an approval card stays valid.")

    admin_users: WordList = Field(
        (),
        description="The Slack member ids of the bot's admins. By default, they are the workspace's admins and owners.",
    )
    allowed_users: WordList = Field(
        (),
        description="Who may use it: member ids, @groups, members, guests, external or apps. By default, members.",
    )
    allowed_channels: WordList = Field(
        (),
        description="Where it works: channel ids, dm or internal. By default, it works in any conversation.",
    )
    policy: str | None = Field(None, description="The path of the policy's YAML file, or that YAML itself.")
    channels: str | None = Field(
        None,
        description="The path of a YAML file that gives channels their own settings, or that YAML itself.",
    )
    skills: str | None = Field(None, description="The folder that holds the skills, each as NAME/SKILL.md.")
    redaction_enabled: bool = Field(
        False,
        description="Whether to mask personal data, such as e-mail addresses, before the model sees it.",
    )
    redact_user_defined_pattern: str | None = Field(
        None, description="A regular expression for anything else that redaction should mask."
    )
    redact_email_pattern: str | None = Field(
        None, description="A regular expression for e-mail addresses that redaction misses."
    )
    redact_phone_pattern: str | None = Field(
        None, description="A regular expression for phone numbers that redaction misses."
    )
    redact_credit_card_pattern: str | None = Field(
        None, description="A regular expression for card numbers that redaction misses."
    )
    redact_ssn_pattern: str | None = Field(
        None, description="A regular expression for US Social Security numbers that redaction misses."
    )

    secret_key: WordList = Field(
        (),
        description="Encrypts the keys that the bot stores. PostgreSQL needs one; with SQLite, the bot makes its own.",
    )
    database_url: Annotated[
        str,
        _shaped(r"(sqlite|postgres(ql)?(\+psycopg)?)://.*", "must start with postgresql:// or sqlite://."),
    ] = Field("sqlite:///.collmbo/collmbo.db", description="The URL of a SQLite or PostgreSQL database.")
    retention_days: float = Field(
        30, gt=0, description="How many days the bot keeps messages, tool results and files."
    )

    port: int | None = Field(
        None,
        gt=0,
        lt=65536,
        description="The port for health checks, metrics and sign-in pages. By default, no port is opened.",
    )
    metrics_token: str | None = Field(
        None,
        description="The bearer token that /metrics asks for. If PUBLIC_URL is set, /metrics is closed without one.",
    )
    host: str = Field("0.0.0.0", description="The address on which PORT is opened.")
    public_url: PublicUrl | None = Field(
        None,
        description="The public HTTPS address that leads to PORT. It makes signing in to personal servers easier.",
    )
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)] = Field(
        "INFO", description="How much to log: DEBUG, INFO, WARNING or ERROR."
    )

    dotenv: str | None = Field(
        None,
        description="The text of a .env file, for hosts that cannot mount one. Its values win over those of .env.",
    )

    # Not a setting: all variables, for ${VAR} in MCP_CONFIG and for what ECS and OpenTelemetry set.
    environment: Mapping[str, str] = {}
    # Nor are these: the variables that `.env` names, and config/mcp.yml if there is one.
    dotenv_names: tuple[str, ...] = Field((), exclude=True)
    mcp_yml: Path | None = None

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """Show only numbers and switches, since any text may hold a key."""
        return [(name, value) for name, value in self if isinstance(value, int | float)]

    def require(self, name: str) -> str:
        """The value of a setting that the command cannot do without."""
        if (value := getattr(self, name)) is None:
            advice = Settings.model_fields[name].description
            raise SetupError(f"{name.upper()} is not set. Put it in .env or the environment. {advice}")
        return str(value)

    def for_model(self, name: str) -> "Settings":
        """Return the settings for a fallback or a channel's model, without those that describe LLM_MODEL."""
        same_provider = name.partition("/")[0] == (self.llm_model or "").partition("/")[0]
        unset = ["litellm_model_type", "llm_context_tokens", *([] if same_provider else ["llm_extra_params"])]
        return self.model_copy(update={"llm_model": name, **dict.fromkeys(unset)})

    @property
    def has_ephemeral_database(self) -> bool:
        """On ECS, a SQLite file goes with its task."""
        on_ecs = "ECS_CONTAINER_METADATA_URI_V4" in self.environment or "ECS_AGENT_URI" in self.environment
        return on_ecs and self.database_url.startswith("sqlite")

    @property
    def redaction_patterns(self) -> dict[str, str]:
        """Each REDACT_…_PATTERN that is set, by its name."""
        return {name.upper(): value for name, value in self if name.startswith("redact_") and value}

    def secret_values(self) -> list[str]:
        named = [*secrets_in_environment(self.environment), *self.secret_key]
        return named + re.findall(r"://[^:/]*:(.+)@", self.database_url)


def parse_settings(
    environment: Mapping[str, str], dotenv_names: Iterable[str] = (), mcp_yml: Path | None = None
) -> Settings:
    found = {"environment": environment, "dotenv_names": tuple(dotenv_names), "mcp_yml": mcp_yml}
    values = {name.lower(): unquoted(value) for name, value in environment.items()}
    try:
        return Settings.model_validate({k: v for k, v in values.items() if v} | found)
    except ValidationError as error:
        # Pydantic's own text would quote the value, which may be a secret.
        first = error.errors()[0]
        advice = first["msg"].removeprefix("Value error, ").replace("Input should", "must").rstrip(".")
        raise SetupError(f"{str(first['loc'][0]).upper()}: {advice}.") from None


def load_settings() -> Settings:
    """Read the environment, then `.env`. Export both, because providers' libraries look there."""
    for name, value in list(os.environ.items()):
        if meant := unquoted(value):
            os.environ[name] = meant
        else:
            del os.environ[name]
    dotenv, mcp_yml = Path(".env"), Path(MCP_YML)
    saved = _saved(".env", read_text(".env", dotenv) if dotenv.is_file() else "")
    saved |= _saved("DOTENV", os.environ.get("DOTENV", ""))
    for name, given in (_LIBRARY_SWITCHES | saved).items():
        try:
            if given and given.strip():
                os.environ.setdefault(name, given)
        except UnicodeEncodeError:
            raise SetupError(f"{name}: this locale cannot hold its characters. Set LANG=C.UTF-8.") from None
    _export_network_variables()
    settings = parse_settings(dict(os.environ), saved, mcp_yml if mcp_yml.exists() else None)
    # To LiteLLM this variable is a switch: given a list, it would complain, and drop whatever it likes.
    if [word.lower() for word in settings.litellm_drop_params] != ["true"]:
        os.environ.pop("LITELLM_DROP_PARAMS", None)
    return settings


def _saved(source: str, lines: str) -> dict[str, str | None]:
    try:
        return parse_env_file(lines)
    except ValueError as error:
        raise SetupError(f"{source}: {error}") from None


def _export_network_variables() -> None:
    for name in CA_VARIABLES:
        if (bundle := os.environ.get(name)) and not Path(bundle).is_file():
            raise SetupError(f"{name}: there is no such file. In a container, mount it there.")
    servers = ""
    # A fault in the file is for whatever loads the servers to report.
    with suppress(SetupError, OSError, ValueError, RuntimeError):
        servers = read_text("MCP_CONFIG", Path(os.environ.get("MCP_CONFIG", MCP_YML)))
    os.environ.update(network_variables(os.environ, servers))


def read_text(setting: str, path: Path) -> str:
    """A file that the operator saved, in any of the encodings that their editors write."""
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(
            phrase(
                "{setting}: cannot read the file: {why}. Check its path.", setting=setting, why=error.strerror
            )
        ) from None
    if len(data) > MAX_FILE_BYTES:
        most = f"{MAX_FILE_BYTES:,}"
        raise SetupError(
            phrase(
                "{setting}: the file is over {most} bytes. Is it the right one?", setting=setting, most=most
            )
        )
    if (text := decode_settings(data)) is None:
        raise SetupError(
            phrase(
                "{setting}: the file is not UTF-8, UTF-16 or Shift_JIS text. Save it as UTF-8.",
                setting=setting,
            )
        )
    return text
