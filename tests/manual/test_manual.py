"""The README, CONTRIBUTING.md and what holds for every page."""

import re
import shlex
from contextlib import closing
from textwrap import dedent

import pytest
import typer.main

from collmbo_bot.app import App
from collmbo_bot.cli import cli
from collmbo_bot.commands.call import call_tool
from collmbo_bot.settings import parse_settings
from tests.contracts.proxy import Site
from tests.contracts.stand_ins.runners import Runners
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.harness import collmbo
from tests.manual import picture
from tests.programs import program
from tests.settings_pages import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page, language):
    return [
        dedent(text) for text in re.findall(rf"```{language}\b.*?\n(.*?) *```", page.read_text(), re.DOTALL)
    ]


@each_page
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@each_page
def test_every_command_and_option_that_a_page_shows_exists(page):
    # After "the text" comes a label that a receipt's signature covers.
    for line in re.findall(
        r"(?:(?<!the text )`|^|uv run )collmbo ([a-z][^`\n#>|]*)", page.read_text(), re.MULTILINE
    ):
        command, words = typer.main.get_command(cli), shlex.split(line.rstrip("\\"))
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word.strip("[]") for word in words if word.lstrip("[").startswith("--")} <= options, line


def test_the_readme_links_every_page_and_its_japanese_twin_shows_the_same_set_up():
    english, japanese = ROOT / "README.md", ROOT / "README.ja.md"

    for readme in (english, japanese):
        assert all(f"(docs/{page.name})" in readme.read_text() for page in ROOT.glob("docs/*.md"))
    assert [fenced(english, kind) for kind in ("sh", "dotenv")] == [
        fenced(japanese, kind) for kind in ("sh", "dotenv")
    ]


def test_the_contributors_built_in_tool_works(tmp_path, capsys):
    written = {}
    exec(*fenced(ROOT / "CONTRIBUTING.md", "python"), written)

    with App(parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db"})) as app:
        app.local_tools.append(written["COUNT_WORDS"])
        assert call_tool(app, "count_words", '{"text": "one two three"}')

    assert capsys.readouterr().out == "3\n"


@pytest.mark.slow
def test_the_readmes_three_steps_end_in_an_answer_from_the_real_fetch_server(tmp_path, start_bot):
    runners = Runners(tmp_path)
    runners.script("mcp-server-fetch", program("mcp-server-fetch"), "--allow-private-ips")
    with FakeSlack() as slack, FakeModel("openai") as model, closing(Site()) as site:
        (saved,) = fenced(ROOT / "README.md", "dotenv")
        saved = saved.replace("xoxb-…", slack.bot_token).replace("xapp-…", slack.app_token)
        (tmp_path / ".env").write_text(saved.replace("sk-…", model.env["OPENAI_API_KEY"]))
        where = {
            "SLACK_API_URL": slack.api_url,
            "OPENAI_API_BASE": model.env["OPENAI_API_BASE"],
            "PATH": tmp_path,
        }
        url = site.page("/news", "Tea is up.")
        model.will(call("fetch-0", url=url), say("I have read it."))

        start_bot(where)

        assert slack.dm(f"read {url}").wait_for_answer() == "I have read it."
        assert "Tea is up." in model.requests[1].results[0]
        for line in fenced(ROOT / "docs/troubleshooting.md", "sh")[0].splitlines():
            words = shlex.split(line.replace("https://example.com", url))[1:]
            assert collmbo(*words, cwd=tmp_path, env=where).returncode == 0


@pytest.mark.slow
def test_the_picture_shows_what_the_demo_does_today():
    def words(svg):
        return re.sub(r"[0-9a-f]{12}", "", "".join(re.findall(r">([^<]*)</text>", svg)))

    assert words(picture.PICTURE.read_text()) == words(picture.draw()), "Run python -m tests.manual.picture"
