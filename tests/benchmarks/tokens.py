"""How much of what is sent to the model no prompt cache could serve."""

import json
import os
import re
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Incorrect
from tests.benchmarks.servers import generated_tools
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.fakes.models.caching import fresh_characters, is_request_for_summary
from tests.harness.starting import running_bot

DIALECTS = ("openai", "responses", "anthropic", "gemini", "bedrock")
QUESTIONS = (
    "Which invoices of the sales team are still open?",
    "Is there a ticket about the login page?",
    "昨日のビルドは通りましたか？",
    "Compare this week's alerts with last week's.",
    "Who is our contact for the late shipment?",
    "見積もりの一覧を出してください。",
    "Search the legal pages for the notice period.",
    "When is the next staff meeting?",
    "Count the assets in stock.",
    "Sum all that up for the billing team.",
)
RESULT_CHARACTERS = 20_000
_FILLER = " It takes a filter in the query language, such as `state = open AND team = sales ORDER BY date`."


def tokens(setup):
    """Fresh characters in ten questions with 107 tools, and in forty rounds of long results, for each dialect."""
    for dialect in DIALECTS:
        with _bot(
            dialect, _tool_lists(setup.tool_lists), LLM_CONTEXT_TOKENS=128_000, LLM_MAX_ROUNDS=50
        ) as bot:
            yield from _figures(f"ten questions, {dialect}", _ten_questions(bot), 25)
            yield from _figures(f"forty rounds, {dialect}", _investigation(bot, setup.size(40, 3)), 950)


def _figures(name, requests, most):
    fresh, total = fresh_characters(requests)
    yield Figure(f"{name}: fresh", fresh / 1000, "thousand chars", most=most)
    yield Figure(f"{name}: a cache could serve", 100 * (1 - fresh / total), "%")


def _tool_lists(folder):
    """Return each server's `tools` and `instructions`. The generated tools have about 1,800 characters each."""
    if folder:
        return {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.json"))}
    tools = [
        each | {"description": each["description"] + _FILLER * 9} for each in generated_tools()[::5][:106]
    ]
    instructions = "Search before you read, and cite the id of each record that you use. " * 10
    return {f"team{n}": {"tools": tools[n::4], "instructions": instructions} for n in range(4)}


@contextmanager
def _bot(dialect, tool_lists, **variables):
    """A bot with these tools and `read_log`, five skills and a saved note."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="collmbo-benchmark-")))
        servers = {"logs": McpServer()}
        servers["logs"].tool(read_only=True, name="read_log")(_log)
        for name, listed in tool_lists.items():
            servers[name] = McpServer(listed.get("instructions"))
            for tool in listed["tools"]:
                spec = {
                    "name": tool["name"],
                    "description": tool.get("description"),
                    "schema": tool["inputSchema"],
                }
                servers[name].tool(lambda **_: "", **spec)
        for server in servers.values():
            stack.enter_context(server)
        for number in range(5):
            (skill := folder / "skills" / f"report-{number}").mkdir(parents=True)
            about = "Write the weekly report of one team. Use it when someone asks for that report."
            (skill / "SKILL.md").write_text(
                f"---\nname: {skill.name}\ndescription: {about}\n---\nBe brief.\n"
            )
        variables |= {"SKILLS": str(folder / "skills"), "LOG_LEVEL": "WARNING", "PATH": os.environ["PATH"]}
        bot = stack.enter_context(running_bot(folder, servers=servers, provider=dialect, **variables))
        note = "the weekly report goes out on Friday"
        bot.ask(f"Remember that {note}", call("remember", text=note)).finish()
        yield bot


def _ten_questions(bot):
    """Two people in different time zones take turns."""
    people = [bot.alice, bot.slack.add_user("kei", tz="Asia/Tokyo", locale="ja-JP")]
    thread, requests = None, []
    for number, question in enumerate(QUESTIONS):
        answer = f"{'Here is what I know about that. ' * 6}Answer{number}."
        exchange = bot.ask(question, answer=answer, thread=thread, user=people[number % 2]).finish()
        thread, requests = exchange.thread, requests + exchange.requests
    return requests


def _log(page: int) -> str:
    lines = (
        f"2027-01-04T09:{n % 60:02}:07Z worker {page}-{n} served a request in {n % 97} ms" for n in range(999)
    )
    text = "\n".join(lines)
    return f"{text[: RESULT_CHARACTERS // 2]} FACT-{page} {text[RESULT_CHARACTERS // 2 :]}"[
        :RESULT_CHARACTERS
    ]


def _investigation(bot, rounds):
    """The model reads one page a round. Its summary has 6,000 characters, and names each fact that it can see."""
    pages = iter(range(rounds))

    def respond(request):
        if is_request_for_summary(request):
            facts = " ".join(re.findall(r"FACT-\d+", request.text))
            return say(f"{facts} {'The workers served requests as usual. ' * 160}"[:6000])
        page = next(pages, None)
        return say("Finished.") if page is None else call("read_log-0", page=page)

    bot.model.reset()
    bot.model.respond_with(respond)
    thread = bot.slack.mention("Read the log, and find out why the workers are slow.")
    bot.slack.wait_for(lambda: any("Finished." in each.text for each in thread.bot_messages), timeout=600)
    bot.wait_until_idle()
    asked = [each for each in bot.model.requests if not is_request_for_summary(each)]
    if bot.model.rejections or not all(_log(n) in each.results[-1] for n, each in enumerate(asked[1:])):
        raise Incorrect("A request was refused, or a new result was not shown whole.")
    if len(set(re.findall(r"FACT-\d+", asked[-1].text))) != rounds:
        raise Incorrect("A fact had dropped out of view by the end.")
    return bot.model.requests
