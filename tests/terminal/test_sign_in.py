import io
import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
from rich.console import Console

from collmbo_bot.commands.chat import loopback
from collmbo_bot.core.messages import AssistantMessage, Completion, Text, ToolMessage, ToolRequest, Usage
from collmbo_bot.core.tools import Media
from collmbo_bot.terminal.chat import TerminalChat
from collmbo_bot.terminal.leg import save
from tests.fakes.hosted.algovesta.oauth import OAuthAlgoVesta
from tests.harness.sign_ins import SignInApp, recipe
from tests.harness.toolbox import eventually


class Curious:
    """Connects if it must, reads the portfolio, and repeats the last result."""

    input_tokens = 10**6

    def complete(self, prompt):
        last = prompt.messages[-1]
        said = last.text if isinstance(last, ToolMessage) else ""
        if said and "now signed in" not in said:
            yield Text(said)
            return Completion(AssistantMessage(said), Usage())
        name = "get_portfolio_context-0" if said else "connect-0"
        return Completion(AssistantMessage("", (ToolRequest(name, name, "{}"),)), Usage())


def chat(tmp_path, servers, typed, output):
    with SignInApp(f"sqlite:///{tmp_path}/bot.db", servers, PUBLIC_URL="https://bot.example") as app:
        terminal = TerminalChat(Console(file=output, width=2000), io.StringIO(typed), partial(loopback, app))
        turn_service, runner = app.turn_service(terminal.surface)
        app.start(runner, Curious())
        terminal.run(turn_service)


def test_the_browser_comes_back_on_loopback_and_the_question_goes_on(tmp_path):
    output = io.StringIO()
    with OAuthAlgoVesta() as broker, ThreadPoolExecutor() as pool:
        done = pool.submit(
            chat, tmp_path, recipe("AlgoVesta with OAuth", broker.origin), "My money?\n", output
        )
        link = eventually(
            lambda: (done.done() and done.result()) or re.search(r"(http\S+)\s", output.getvalue())
        )[1]
        address = broker.auth.consent(link, "me")
        assert address.startswith("http://127.0.0.1:")
        assert "Back to the terminal" in httpx2.get(address).text
        done.result(30)
    assert "✓ algovesta · get_portfolio_context" in output.getvalue()


def test_a_value_is_asked_for_and_never_shown(tmp_path):
    output = io.StringIO()
    with OAuthAlgoVesta() as broker:
        key = broker.issue(broker.open_account())
        chat(tmp_path, recipe("AlgoVesta with secret links", broker.origin), f"My money?\n{key}\n", output)
    assert "Your secret link" in output.getvalue()
    assert "✓ algovesta · get_portfolio_context" in output.getvalue()
    assert key not in output.getvalue()


def test_a_tools_file_is_saved_inside_the_folder_and_over_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [save(Media("text/csv", b64encode(b"1").decode(), name)) for name in ("../a.csv", "a.csv", "..")]
    assert [str(path) for path in paths] == [
        f"collmbo-files/{name}" for name in ("a.csv", "a-2.csv", "file.csv")
    ]
    assert paths[1].read_bytes() == b"1"
