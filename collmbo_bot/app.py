"""The one place where parts are built and wired together. Each is imported only when first needed."""

from __future__ import annotations

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

from collmbo_bot.configuration import Configuration
from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.core.file_watcher import FileWatcher
from collmbo_bot.core.logs import LogFormatter
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.features.feature import Feature, SlackFeature
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import Settings, SetupError

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from collmbo_bot.core.messages import Model
    from collmbo_bot.core.surface import Surface, TurnService
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.core.turns import PromptText, Request, TurnContext
    from collmbo_bot.engine.runner import Runner
    from collmbo_bot.engine.telemetry import Telemetry
    from collmbo_bot.files.stored import StoredTexts
    from collmbo_bot.guard.gate import Gate
    from collmbo_bot.guard.policy.policy import Policy
    from collmbo_bot.guard.receipts.log import Receipts
    from collmbo_bot.guard.redaction import Redactor
    from collmbo_bot.oauth.credentials import CredentialManager
    from collmbo_bot.oauth.signins import SignInFlow
    from collmbo_bot.slack.bot import SlackBot
    from collmbo_bot.store.database import Database
    from collmbo_bot.store.retention import Retention
    from collmbo_bot.store.vault import Vault
    from collmbo_bot.tools.config import ServerConfig
    from collmbo_bot.tools.toolbox import McpToolbox

logger = logging.getLogger(__name__)

# Each is imported by its name here. The order is that of their tools, and of their sections on the Home tab.
FEATURES = (
    "collmbo_bot.features.across_slack:AcrossSlackFeature",
    "collmbo_bot.features.schedules:SchedulesFeature",
    "collmbo_bot.features.standing:StandingFeature",
    "collmbo_bot.features.feeds:FeedsFeature",
    "collmbo_bot.features.triggers:TriggersFeature",
    "collmbo_bot.features.code:CodeFeature",
    "collmbo_bot.features.skills:SkillsFeature",
    "collmbo_bot.features.memory:MemoryFeature",
    "collmbo_bot.features.activity:ActivityFeature",
)

# How long a command waits for servers: enough for `uvx` or `npx` to fetch one for the first time.
CONNECT_SECONDS = 60

F = TypeVar("F", bound=Feature)


def load_features() -> list[type[Feature]]:
    return [resolve_name(name) for name in FEATURES]


def slack_scopes(features: Sequence[type[Feature]]) -> dict[str, str]:
    """Return each scope that the bot or a feature uses, and what follows without it."""
    from collmbo_bot.slack.manifest import SCOPES

    return SCOPES | {
        scope: loss for each in features for scope, loss in each.scopes.items() if scope not in SCOPES
    }


class App(ExitStack):
    """Builds the parts for a command or a terminal chat, each on first use. Closes them, last first."""

    def __init__(
        self, settings: Settings, features: Sequence[type[Feature]] | None = None, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        super().__init__()
        self.clock = clock
        self.settings = settings
        self.secrets = Secrets(settings.secret_values())
        self.feature_classes = load_features() if features is None else features
        # Stops the features' background jobs.
        self.jobs = ExitStack()
        self.configuration = Configuration(settings, self.secrets)
        # A feature may watch files of its own here. Only the Slack bot checks them.
        self.watcher = FileWatcher()
        self._followers: list[Callable[[Configuration], None]] = []
        # By name. None is ever dropped, since a turn may have begun under an earlier configuration.
        self._models: dict[str | None, Model] = {}

    @cached_property
    def features(self) -> list[Feature]:
        """Those that run here."""
        return [each(self) for each in self.feature_classes if not issubclass(each, SlackFeature)]

    def feature(self, kind: type[F]) -> F:
        """Return the running feature of this class, for another that builds on it."""
        (found,) = (each for each in self.features if isinstance(each, kind))
        return found

    @property
    def slack_if_running(self) -> SlackBot | None:
        """For a feature that runs in the terminal too."""
        return None

    @cached_property
    def retention(self) -> list[Retention]:
        return [table for each in self.feature_classes for table in each.retention()]

    def log(self, level: str, *, as_json: bool = False) -> None:
        handler = logging.StreamHandler()
        handler.setFormatter(LogFormatter(self.secrets, as_json=as_json))
        # Below WARNING, libraries log whole requests and events.
        logging.basicConfig(
            level=max(logging.WARNING, getattr(logging, level)), handlers=[handler], force=True
        )
        logging.getLogger("collmbo_bot").setLevel(level)
        logging.captureWarnings(True)
        # Python's own report of a crash would quote the exception, secrets and all.
        sys.excepthook = lambda _, error, __: logger.critical("Collmbo has crashed.", exc_info=error)
        threading.excepthook = lambda crash: logger.error("A thread has crashed.", exc_info=crash.exc_value)

    @cached_property
    def database(self) -> Database:
        from collmbo_bot.store.schema import open_database

        database = open_database(
            self.settings.database_url,
            {each.name: each.migrations() for each in self.feature_classes},
            self.clock,
        )
        self.callback(database.close)
        return database

    @property
    def policy(self) -> Policy:
        return self.configuration.policy

    @property
    def servers(self) -> list[ServerConfig]:
        return self.configuration.servers

    def check_configuration(self, configuration: Configuration) -> None:
        """Read all of it and prepare its models. Raises SetupError wherever start-up would."""
        configuration.check_modes()
        _require_prices(configuration.policy, self.settings)
        self.prepare_channel_models(configuration)

    def follow_configuration(self, follower: Callable[[Configuration], None]) -> None:
        """Hand `follower` the configuration now, and each new one just before it comes into force."""
        follower(self.configuration)
        self._followers.append(follower)

    def swap_configuration(self, configuration: Configuration) -> None:
        # The toolbox first: a removed server must be gone before the rules about it are.
        for follower in self._followers:
            follower(configuration)
        self.gate.policy, self.configuration = configuration.policy, configuration

    @cached_property
    def vault(self) -> Vault:
        from collmbo_bot.store.vault import open_vault

        return open_vault(self.database, self.settings, self.secrets)

    @cached_property
    def receipts(self) -> Receipts:
        from collmbo_bot.guard.receipts.log import Receipts

        return Receipts(self.database, self.vault)

    @cached_property
    def gate(self) -> Gate:
        from collmbo_bot.guard.gate import Gate

        self.configuration.check_modes()
        return Gate(
            self.policy,
            self.database,
            self.receipts,
            self.settings.has_ephemeral_database,
            self.settings.trusted_sites,
        )

    def config_warnings(self) -> Iterator[str]:
        """What is set, and does not do what it seems to."""
        from collmbo_bot.core.config_warnings import config_warnings

        yield from config_warnings(self.settings)
        if self.settings.mcp_yml:
            from collmbo_bot.tools.config_yml import read_servers_file

            yield from read_servers_file(self.settings).config_warnings
        for feature in self.features:
            yield from feature.config_warnings()

    def log_config_warnings(self) -> None:
        for warning in self.config_warnings():
            logger.warning("%s", warning)

    @cached_property
    def credential_manager(self) -> CredentialManager:
        from collmbo_bot.oauth.credentials import EPHEMERAL_DATABASE, CredentialManager
        from collmbo_bot.oauth.http_client import OAuthHttpClient
        from collmbo_bot.store.accounts import CredentialStore

        web = OAuthHttpClient(clock=self.clock)
        self.callback(web.close)
        return CredentialManager(
            [config.sign_in for config in self.servers if config.sign_in],
            lambda: CredentialStore(self.database, self.vault),
            web,
            EPHEMERAL_DATABASE if self.settings.has_ephemeral_database else "",
        )

    @cached_property
    def accounts(self) -> SignInFlow:
        from collmbo_bot.oauth.callback_site import CallbackSite
        from collmbo_bot.oauth.signins import SignInFlow

        return SignInFlow(self.credential_manager, CallbackSite.at(self.settings.public_url))

    @property
    def built_in_tools(self) -> list[LocalTool]:
        from collmbo_bot.engine.paging import reader
        from collmbo_bot.engine.withdrawing import withdraw_tool

        brought = [tool for each in self.features for tool in each.tools()]
        return [
            reader(self.stored_texts),
            withdraw_tool(lambda: self.database),
            *self._surface_tools(),
            *brought,
        ]

    def _surface_tools(self) -> list[LocalTool]:
        from collmbo_bot.files.charts import chart_tool
        from collmbo_bot.files.writing import attach_tool

        return [attach_tool(self.stored_texts), chart_tool(self.stored_texts)]

    def _operators_tools(self, built_in: list[LocalTool]) -> list[LocalTool]:
        """Build the tools of VECTOR_STORE_IDS and TOOLS_MODULE_NAME."""
        from collmbo_bot.core.toolbox import Tool
        from collmbo_bot.tools.config import KNOWLEDGE
        from collmbo_bot.tools.local_functions import Functions
        from collmbo_bot.tools.local_module import module_tools

        settings, tools = self.settings, []
        functions = self.enter_context(closing(Functions(settings.mcp_timeout_seconds, self.secrets)))
        if settings.vector_store_ids:
            from collmbo_bot.llm.vector_stores import KnowledgeBase

            base = KnowledgeBase(settings, self.secrets)
            search = Tool(KNOWLEDGE, base.spec.name, base.spec, read_only=True)
            tools.append(functions.local(search, base.search))
        if settings.tools_module_name:
            taken = {local.tool.spec.name for local in built_in + tools}
            tools += [functions.local(*each) for each in module_tools(settings, self.secrets, taken)]
        return tools

    @cached_property
    def toolbox(self) -> McpToolbox:
        # A mistake in the servers is reported before the slow imports.
        _ = self.servers
        with loading():
            from collmbo_bot.tools.toolbox import McpToolbox

            built_in = self.built_in_tools
        own = self._operators_tools(built_in)
        toolbox = McpToolbox((), self.secrets, credential_manager=self.credential_manager)

        def configure(configuration: Configuration) -> None:
            toolbox.configure(configuration.servers, self.built_in_tools + own)
            toolbox.start()

        self.follow_configuration(configure)
        self.callback(toolbox.close)
        return toolbox

    def install_callbacks(self) -> None:
        if name := self.settings.litellm_callback_module_name:
            from collmbo_bot.llm.callbacks import install_callbacks

            install_callbacks(name, self.secrets)

    @cached_property
    def model(self) -> Model:
        self.settings.require("llm_model")
        model = self._model(self.settings)
        _require_prices(self.policy, self.settings)
        return model

    def prepare_channel_models(self, configuration: Configuration) -> None:
        for name in configuration.channel_models:
            settings = self.settings if name == self.settings.llm_model else self.settings.for_model(name)
            try:
                if name not in self._models:
                    self._models[name] = self.masked(
                        self.model if settings is self.settings else self._model(settings)
                    )
                _require_prices(configuration.policy, settings)
            except SetupError as error:
                raise SetupError(
                    phrase("CHANNELS: the model {name} cannot be used. {why}", name=repr(name), why=error)
                ) from None

    def _model(self, settings: Settings) -> Model:
        with loading():
            from collmbo_bot.llm.client import LiteLlmModel

            model = LiteLlmModel(settings, self.secrets)
        self.callback(model.close)
        return model

    @cached_property
    def metrics(self) -> CollectorRegistry:
        from prometheus_client import CollectorRegistry, ProcessCollector

        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        return registry

    @cached_property
    def telemetry(self) -> Telemetry:
        from collmbo_bot.engine.telemetry import Telemetry, exported_tracer

        return Telemetry(self.metrics, self.enter_context(exported_tracer(self.settings.environment)))

    def turn_service(self, surface: Surface) -> tuple[TurnService, Runner]:
        """Return where a terminal hands in its messages, and the runner that answers them from `start` on."""
        from collmbo_bot.engine.runner import Runner
        from collmbo_bot.engine.turn_service import StoredTurnService
        from collmbo_bot.store.retention import expire_turns

        # No bot may ever sweep this database. One that does may keep its own turns for longer.
        expire_turns(self.database, self.settings.retention_days, self.receipts.close_turns, "terminal")
        runner = Runner(self.database, surface)
        return StoredTurnService(self.database, runner, self.secrets.mask), runner

    def start(self, runner: Runner, model: Model | None = None) -> None:
        """Load the heavy libraries, and start the runner and the features' jobs."""
        # The servers connect while LiteLLM loads.
        toolbox = self.toolbox
        self._models[None] = self.masked(model or self.model)
        if model is None:
            self.install_callbacks()
        with loading():
            from collmbo_bot.ecs import TaskProtection
            from collmbo_bot.engine.dispatch import Dispatcher
            from collmbo_bot.engine.legs import LegRunner
            from collmbo_bot.files.attachments import AttachmentLoader

        protection = TaskProtection(self.settings)
        self.callback(protection.close)
        library = AttachmentLoader(
            self.settings.redaction_enabled,
            self.settings.image_input_enabled,
            self.settings.pdf_input_enabled,
            self.secrets,
        )
        patience = self.settings.approval_timeout_seconds
        dispatcher = Dispatcher(
            toolbox, self.telemetry, patience, protection.during_write, runner.workers.set_aside
        )

        def watch_servers(configuration: Configuration) -> None:
            for name in configuration.server_names:
                self.telemetry.watch_overdue(name, dispatcher.open_calls.overdue)

        self.follow_configuration(watch_servers)
        self.telemetry.watch_load(lambda: runner.workers.count, lambda: runner.waiting.total)
        runner.start(
            LegRunner(
                self.settings,
                runner.router,
                self._models,
                dispatcher,
                self.gate,
                library,
                self._additions,
                self.credential_manager.keys_of,
                self.stored_texts.mask,
            ).play
        )
        self.callback(runner.stop)
        self.push(self.jobs)
        for feature in self.features:
            feature.start_jobs()

    def _additions(self, request: Request, turn_context: TurnContext) -> list[PromptText]:
        return [text for each in self.features for text in each.prompt(request, turn_context)]

    @cached_property
    def stored_texts(self) -> StoredTexts:
        from collmbo_bot.files.stored import StoredTexts

        redact = partial(self.redactor.mask, same_length=True) if self.settings.redaction_enabled else None
        return StoredTexts(lambda: self.database, self.secrets, redact)

    @cached_property
    def redactor(self) -> Redactor:
        from collmbo_bot.guard.redaction import Redactor

        return Redactor(self.settings.redaction_patterns)

    def masked(self, model: Model) -> Model:
        """The model behind the masks for secrets and, if redaction is on, for personal data."""
        from collmbo_bot.guard.secret_masking import SecretlessModel

        if not self.settings.redaction_enabled:
            return SecretlessModel(model, self.secrets)
        from collmbo_bot.guard.redaction import MASKS, RedactedModel

        return SecretlessModel(RedactedModel(model, self.redactor), self.secrets, MASKS)


class SlackApp(App):
    """Adds the parts of the Slack bot. `service.py` starts and stops them."""

    @cached_property
    def features(self) -> list[Feature]:
        return [each(self) for each in self.feature_classes]

    @cached_property
    def slack(self) -> SlackBot:
        from collmbo_bot.slack.bot import SlackBot

        # A mistake in the policy, the channels or the database stops start-up before Slack is called.
        gate, _, scopes = self.gate, self.configuration.channels, slack_scopes(self.feature_classes)
        bot = SlackBot(
            self.settings,
            self.secrets,
            lambda: gate.policy.groups,
            lambda: self.configuration.channels,
            scopes,
        )
        self.callback(bot.release)
        self.callback(bot.close)
        return bot

    @property
    def slack_if_running(self) -> SlackBot:
        return self.slack

    @cached_property
    def runner(self) -> Runner:
        from collmbo_bot.engine.runner import Runner

        owners = [owner for each in self.features for owner in each.run_owners()]
        return Runner(self.database, self.slack.surface, owners=owners)

    @cached_property
    def turns(self) -> TurnService:
        from collmbo_bot.engine.turn_service import StoredTurnService

        return StoredTurnService(self.database, self.runner, self.secrets.mask)

    def connect(self) -> None:
        """Connect to Slack. Messages are stored from now on, and answered from `start` on."""
        from collmbo_bot.guard.controls import Controls

        self.slack.connect(
            self.turns,
            Controls(self.gate),
            lambda: self._started().toolbox,
            lambda: self.toolbox.statuses(0) if self.runner.started.is_set() else None,
            lambda: self._started().accounts,
            [views for each in self.features if (views := each.slack_views(self.slack))],
        )

    def listen(self, port: int, problems: Callable[[], list[str]]) -> None:
        """Serve the health, metrics and sign-in pages."""
        from collmbo_bot.oauth.callback_site import CallbackSite
        from collmbo_bot.web.callback import sign_in_routes
        from collmbo_bot.web.server import health_routes, serving

        routes, site = dict(health_routes(problems, self.metrics)), CallbackSite.at(self.settings.public_url)
        if site.served:
            routes |= sign_in_routes(site, lambda query: self._started().accounts.arrive(query))
        # Behind a reverse proxy, a visitor from the internet cannot be told from a collector on this machine.
        token = self.settings.metrics_token
        tokens = {"/metrics": token} if token or site.served else {}
        self.enter_context(serving(self.settings.host, port, routes, tokens))

    def _started(self) -> App:
        """Wait until `start` has built the parts that load late."""
        self.runner.started.wait()
        return self

    def _surface_tools(self) -> list[LocalTool]:
        return super()._surface_tools() if self.slack.shows_files else []

    def start(self, runner: Runner, model: Model | None = None) -> None:
        from collmbo_bot.engine.ticker import Ticker
        from collmbo_bot.slack.outbound.announcer import POLL_SECONDS
        from collmbo_bot.store.announcements import AnnouncementStore

        # The servers connect while LiteLLM loads.
        _ = self.toolbox
        self.prepare_channel_models(self.configuration)
        announcer = self.slack.announcer(AnnouncementStore(self.database))
        self.callback(Ticker(announcer.run, POLL_SECONDS, wake=announcer.wake).stop)
        super().start(runner, model)


def _require_prices(policy: Policy, settings: Settings) -> None:
    from collmbo_bot.guard.budgets import Budgets
    from collmbo_bot.llm.routes import find_routes

    Budgets(policy).require_prices(lambda: (r.name for r in find_routes(settings) if not r.has_price))


@contextmanager
def loading() -> Iterator[None]:
    """Imports make objects that live for ever: the collector need not walk them, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        # A turn makes many short-lived objects. At the default of 700, collecting took a fifth of a burst.
        gc.set_threshold(50_000)
        gc.enable()
