"""Follows docs/tutorial.md with the real commands. `python -m tests.manual.tutorial` redraws its pictures."""

import re
import shlex
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.harness import COLLMBO, Bot, collmbo
from tests.manual.drawing import draw_thread
from tests.manual.pages import blocks, fenced, read
from tests.settings_pages import ROOT

PAGE = "docs/tutorial.md"
CAPTION = "A drawing, made from the blocks that the bot sends. Slack's own look differs."
CAPTION_JA = "ボットが送るブロックから描いた図です。実際の Slack の見た目とは異なります。"


def follow(folder):
    """Return what each command printed, what each thread showed in the end, and the pictures by file name."""
    seen = SimpleNamespace(printed={}, pictures={})
    with FakeSlack() as slack, FakeModel("openai") as model:
        for _, name, text in blocks(read(PAGE)):
            text = text.replace("xoxb-…", slack.bot_token).replace("xapp-…", slack.app_token)
            if name:
                (folder / name).write_text(text.replace("sk-…", model.env["OPENAI_API_KEY"]))
        where = {
            "SLACK_API_URL": slack.api_url,
            "OPENAI_API_BASE": model.env["OPENAI_API_BASE"],
            # As `uv run` sets it.
            "PATH": Path(COLLMBO).parent,
        }
        for line in "".join(fenced(PAGE, "sh")).splitlines():
            words = shlex.split(line.removeprefix("uv run collmbo "))
            if words == ["run"]:
                with Bot(folder, slack, model, where) as bot:
                    _chat(bot.ready(), seen)
                continue
            model.will(say("Hello."))
            done = collmbo(*words, cwd=folder, env=where)
            assert done.returncode == 0, done.stdout + done.stderr
            seen.printed[" ".join(words)] = done.stdout
    return seen


def _chat(bot, seen):
    question, order, too_much = re.findall(r"(?m)^> (.+)", read(PAGE))
    buy = call("place_order-0", side="buy", symbol="AAPL", quantity=2)
    bot.wait_for_log("MCP server broker is up")

    # An answer that is whole before its first step shows is posted, not streamed, and looks different.
    shown, answer = threading.Event(), "AAPL is at **$230.50** today."
    seen.price = bot.dm(question, call("get_price-0", symbol="AAPL"), answer=answer, release=shown)
    bot.slack.wait_for(lambda: seen.price.steps, what="the first step")
    shown.set()
    seen.pictures["answer.svg"] = draw_thread(seen.price.finish().thread, CAPTION)

    seen.order = bot.dm(order, buy)
    card = seen.order.thread.wait_for_card()
    seen.pictures["card.svg"] = draw_thread(seen.order.thread, CAPTION)
    card.click("Approve")
    seen.order.finish()

    seen.refusal = bot.dm(too_much, call("place_order-0", side="buy", symbol="BTC", quantity=1)).finish()

    japanese = bot.dm("AAPL を 2 株買って", buy, user=bot.slack.add_user("aiko", locale="ja-JP"))
    japanese.thread.wait_for_card()
    seen.pictures["card.ja.svg"] = draw_thread(japanese.thread, CAPTION_JA)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name, svg in follow(Path(temporary)).pictures.items():
            (ROOT / "docs" / name).write_text(svg, encoding="utf-8")
