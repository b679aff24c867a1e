"""Builds the tools of TOOLS_MODULE_NAME and VECTOR_STORE_IDS."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import LocalTool, Tool
from collmbo_bot.settings import Settings
from collmbo_bot.tools.config import KNOWLEDGE
from collmbo_bot.tools.local_functions import Functions
from collmbo_bot.tools.local_module import module_tools


@contextmanager
def operators_tools(
    settings: Settings, secrets: Secrets, built_in: list[LocalTool]
) -> Iterator[list[LocalTool]]:
    with closing(Functions(settings.mcp_timeout_seconds, secrets)) as functions:
        tools = []
        if settings.vector_store_ids:
            from collmbo_bot.llm.vector_stores import KnowledgeBase

            base = KnowledgeBase(settings, secrets)
            tools.append(
                functions.local(Tool(KNOWLEDGE, base.spec.name, base.spec, read_only=True), base.search)
            )
        if settings.tools_module_name:
            taken = {local.tool.spec.name for local in built_in + tools}
            tools += [functions.local(*each) for each in module_tools(settings, secrets, taken)]
        yield tools
