"""The configurations in docs/servers.md."""

import io
import re
from pathlib import Path

from dotenv import dotenv_values

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import parse_settings
from collmbo_bot.tools.config import load_servers

PAGE = Path(__file__).parents[2] / "docs/servers.md"


def test_the_examples_load_together_and_mean_what_the_page_says():
    variables = {"CRM_TOKEN": "t0ken"}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        variables |= {"MCP_CONFIG": text} if language == "json" else dotenv_values(stream=io.StringIO(text))

    fetch, hosted, crm, git = load_servers(parse_settings(variables), Secrets())

    assert (fetch.server.name, hosted.server.name, git.index) == ("fetch", "example.com", 3)
    assert crm.endpoint.headers == {"Authorization": "Bearer t0ken"}
    assert (git.offers("git_log"), git.offers("git_reset")) == (True, False)
    assert fetch.read_only_patterns == ("aws-docs/*", "alpaca/get_*")
