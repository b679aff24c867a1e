"""The README, CONTRIBUTING.md and what holds for every page."""

import io
import re
import shlex
from contextlib import closing
from importlib.util import find_spec

import pytest
from dotenv import dotenv_values

from collmbo_bot.app import load_features, slack_scopes
from collmbo_bot.cli import cli
from collmbo_bot.settings import parse_settings
from collmbo_bot.slack.channels import load_channels
from collmbo_bot.slack.people.allow_lists import AllowLists
from tests.contracts.proxy import Site
from tests.contracts.stand_ins.runners import Runners
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot, collmbo
from tests.manual import picture
from tests.manual.pages import fenced, read
from tests.programs import program
from tests.settings_pages import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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
        command, words = cli, shlex.split(line.rstrip("\\"))
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        parameters = command.params if hasattr(command, "commands") else command.load().params
        options = {name for parameter in parameters for name in parameter.opts}
        assert {word.strip("[]") for word in words if word.lstrip("[").startswith("--")} <= options, line


@each_page
def test_every_module_of_the_tests_that_a_page_runs_exists(page):
    assert all(map(find_spec, re.findall(r"python -m (tests[\w.]*\w)", page.read_text())))


def test_the_set_up_pages_settings_mean_what_its_comments_say():
    (lists,) = fenced("docs/setup.md", "dotenv")
    allow_lists = AllowLists.of(parse_settings(dotenv_values(stream=io.StringIO(lists))))
    (channel,) = load_channels(*fenced("docs/setup.md", "yaml"), ["fetch"]).values()

    assert allow_lists == AllowLists({"members", "U012AB3CD"}, {"internal", "dm", "C012AB3CD"})
    assert (channel.prompt, list(channel.servers)) == ("You run the IT help desk.", ["fetch"])


def test_the_set_up_page_lists_the_manifests_scopes():
    named = re.findall(r"(?m)^\| (`.*?) \|", read("docs/setup.md", "Scopes"))

    assert re.findall(r"`(.+?)`", " ".join(named)) == list(slack_scopes(load_features()))


def test_the_readme_links_every_page_and_its_japanese_twin_shows_the_same_set_up():
    english, japanese = ROOT / "README.md", ROOT / "README.ja.md"

    for readme in (english, japanese):
        assert all(f"(docs/{page.name})" in readme.read_text() for page in ROOT.glob("docs/*.md"))
    assert [fenced(english, kind) for kind in ("sh", "dotenv")] == [
        fenced(japanese, kind) for kind in ("sh", "dotenv")
    ]


@pytest.mark.slow
def test_the_readmes_three_steps_end_in_an_answer_from_the_real_fetch_server(tmp_path):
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

        with Bot(tmp_path, where) as bot:
            bot.ready()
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
