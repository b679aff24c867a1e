"""A real model on real servers answers a mention, through the real mcp-server-fetch. Only Slack is a stand-in.

Run `.ci/install-programs` first. The page holds a number that is new each time, so only a call can find it.
"""

import argparse
import json
import os
import secrets
import shutil
import time
from contextlib import closing

from tests.contracts.proxy import Site
from tests.fakes.slack import FakeSlack
from tests.harness import Bot
from tests.programs import FOLDER
from tests.real_models.servers import CACHE, llama_cpp, ollama

SERVERS = {"ollama": ollama, "llama.cpp": llama_cpp}
# A CPU reads the prompt for minutes before the first word.
PATIENCE_SECONDS = 900


def faults_of_one_turn(variables):
    """Ask one question through `collmbo run`, print the thread, and return what was wrong with it."""
    code = str(1000 + secrets.randbelow(9000))
    # Where it finds Node, it runs `npm install`.
    fetch = {
        "command": str(FOLDER / "mcp-server-fetch"),
        "args": ["--allow-private-ips"],
        "env": {"PATH": ""},
    }
    settings = {"LLM_TIMEOUT_SECONDS": PATIENCE_SECONDS, "LLM_TEMPERATURE": 0, "LLM_MAX_TOKENS": 150}
    # Its database stays, since it holds all that the model wrote.
    shutil.rmtree(folder := CACHE / "bot", ignore_errors=True)
    folder.mkdir()
    with FakeSlack() as slack, closing(Site()) as site:
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"fetch": fetch}}))
        url = site.page("/office", f"The number of the meeting room is {code}.")
        with Bot(folder, slack, variables, settings, MCP_CONFIG="mcp.json", LLM_MAX_ROUNDS=3) as bot:
            try:
                bot.ready().wait_for_log("is up")
                started = time.monotonic()
                thread = slack.mention(f"Fetch <{url}> and tell me the number of the meeting room.")
                answer = thread.wait_for_answer(PATIENCE_SECONDS)
                print(f"{thread}\nAnswered in {time.monotonic() - started:.0f} s.")
            finally:
                (CACHE / "collmbo.log").write_text(bot.log)
    checks = {
        "The page was never fetched.": "/office" in site.visits,
        f"The answer lacks the page's number, {code}.": code in answer,
        "The answer has the model's markup in it.": not any(
            tag in answer for tag in ("<message", "tool_call")
        ),
    }
    return [fault for fault, held in checks.items() if not held]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.real_models", description=__doc__)
    parser.add_argument("--only", choices=SERVERS)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for inference")
    options = parser.parse_args()
    if not (FOLDER / "mcp-server-fetch").exists():
        raise SystemExit("mcp-server-fetch is not installed. Run .ci/install-programs.")
    for name in [options.only] if options.only else SERVERS:
        with SERVERS[name](options.threads) as variables:
            if faults := faults_of_one_turn(variables):
                raise SystemExit(f"{name} failed. {' '.join(faults)} The logs are in {CACHE}.")
        print(f"{name} passed.", flush=True)


if __name__ == "__main__":
    main()
