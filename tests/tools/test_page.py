"""The configurations in docs/servers.md."""

import io

from dotenv import dotenv_values

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import parse_settings
from collmbo_bot.tools.config import load_servers
from tests.manual.pages import blocks, read


def test_the_examples_load_together_and_mean_what_the_page_says():
    variables = {"CRM_TOKEN": "t0ken"}
    for language, _, text in blocks(read("docs/servers.md")):
        variables |= {"MCP_CONFIG": text} if language == "json" else dotenv_values(stream=io.StringIO(text))

    fetch, hosted, crm, git = load_servers(parse_settings(variables), Secrets())

    assert (fetch.server.name, hosted.server.name, git.index) == ("fetch", "example.com", 3)
    assert crm.endpoint.headers == {"Authorization": "Bearer t0ken"}
    assert (git.offers("git_log"), git.offers("git_reset")) == (True, False)
    assert fetch.read_only_patterns == ("aws-docs/*", "alpaca/get_*")
