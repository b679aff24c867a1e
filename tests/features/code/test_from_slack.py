"""`run_code`, from Slack, through the real sandbox and real MCP servers."""

import json
import random
import re
import threading
from collections import defaultdict
from decimal import Decimal
from io import BytesIO

import pytest
from python_calamine import CalamineWorkbook

from collmbo_bot import sandbox
from collmbo_bot.core.ram_budget import PROCESSING
from collmbo_bot.core.tokens import estimate_tokens
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.harness import running_bot

SECRET = "k7Qw9Zr2Lm4Xv8Bn6Tc1Hy5Jd3Fg0PsA"
POLICY = """
rules:
  - {name: No gold, tool: quote, when: {symbol: {const: GOLD}}, then: deny}
  - {name: Ask for oil, tool: quote, when: {symbol: {const: OIL}}, then: ask}
  - {name: Three reports, tool: report, limit: {max: 3, per: day}}
  - {name: Not this code, tool: run_code, when: {code: {const: "print('forbidden')"}}, then: deny}
"""
PROFIT = """
from decimal import Decimal
profit = {}
for row in rows(ID):
    sign = 1 if row["売買"] == "売" else -1
    profit[row["銘柄"]] = profit.get(row["銘柄"], Decimal(0)) + sign * row["数量"] * row["単価"] - row["手数料"]
print("銘柄,損益")
for symbol in sorted(profit):
    print(f"{symbol},{profit[symbol]}")
"""
JOIN = """
import json
held = json.loads(call("positions-0", {}))
quotes = call_all([("quote-0", {"symbol": each["symbol"]}) for each in held])
print(sum(each["qty"] * json.loads(quote)["last"] for each, quote in zip(held, quotes)))
"""


@pytest.fixture(scope="module")
def market():
    server = McpServer()
    pair, over = threading.Barrier(2, timeout=30), threading.Event()

    def positions() -> str:
        return json.dumps([{"symbol": f"S{n}", "qty": n} for n in range(200)])

    def quote(symbol: str) -> str:
        return json.dumps({"last": 1000 + int(symbol[1:])})

    def meet() -> str:
        pair.wait()
        return "met"

    def hang() -> str:
        return str(over.wait())

    def bulk(size: int) -> str:
        return "word " * (size // 5)

    for read in (positions, quote, meet, hang, bulk):
        server.tool(read, read_only=True)
    server.tool(lambda: "sunny", name="report", read_only=True)
    server.tool(lambda: f"ann@example.com has {SECRET}", name="contact", read_only=True)
    server.tool(lambda: "See https://docs.example/a", name="search", read_only=True)
    server.tool(lambda url: "a page", name="fetch", read_only=True)
    server.tool(lambda item: f"bought {item}", name="buy")
    with server:
        yield server
        over.set()


@pytest.fixture(scope="module")
def _bot(tmp_path_factory, market):
    folder = tmp_path_factory.mktemp("bot")
    (folder / "policy.yaml").write_text(POLICY)
    settings = {"POLICY": "policy.yaml", "SECRET_KEY": SECRET, "REDACTION_ENABLED": "true"}
    with running_bot(folder, settings, servers={"market": market}) as bot:
        yield bot


@pytest.fixture
def bot(_bot, market):
    market.calls.clear()
    yield _bot
    _bot.wait_until_idle()


def run(code):
    return call("run_code", code=code)


def printed(bot, code):
    (result,) = bot.newcomer_asks("Work it out.", run(code)).finish().results
    return result


def with_file(bot, content, code, *more):
    """Run code in which ID is an attached file's. Each of `more` makes a step from the first result's id."""

    def respond(request):
        if not request.results:
            return run(code.replace("ID", repr(re.search(r'<attached-file id="(\w+)"', request.text)[1])))
        if more and len(request.results) == 1:
            return [step(re.search(r'id "(\w+)"', request.results[0])[1]) for step in more]
        return say("Done.")

    bot.model.reset()
    bot.model.respond_with(respond)
    user, channel = bot.newcomer()
    thread = bot.slack.mention("銘柄別の損益は?", files={"取引.csv": content}, user=user, channel=channel)
    thread.wait_for_message(lambda message: message.buttons, timeout=90)
    bot.wait_until_idle()
    return thread


def opened(bot, card, user):
    card.click("View code", user=user)
    return bot.slack.wait_for(
        lambda: next((m for m in bot.slack.modals if m.user is user and "Run" in m.text), None)
    )


def test_exact_profit_by_symbol_from_a_large_export_comes_back_as_a_workbook_and_a_chart(bot):
    chance, expected = random.Random(1), defaultdict(Decimal)
    lines = ["取引履歴", "約定日,銘柄,売買,数量,単価,手数料"]
    for _ in range(50_000):
        symbol, side = chance.choice(["トヨタ", "ｿﾆｰ", "任天堂", "髙島屋"]), chance.choice("売買")
        qty, price, fee = (
            chance.randint(1, 900),
            Decimal(chance.randint(1, 999_999)) / 100,
            chance.randint(0, 99),
        )
        lines.append(f'2026/04/{chance.randint(1, 30)},{symbol},{side},{qty},"{price:,.2f}",{fee}円')
        expected[symbol] += (qty if side == "売" else -qty) * price - fee

    thread = with_file(
        bot,
        "\r\n".join(lines).encode("cp932"),
        PROFIT,
        lambda id: call("attach_file", name="損益.xlsx", id=id),
        lambda id: call("draw_chart", kind="bar", title="損益", ids=[id], x="銘柄", y=["損益"]),
    )

    files = {file.name: file.content for file in thread.files}
    header, *rows = (
        CalamineWorkbook.from_filelike(BytesIO(files["損益.xlsx"]))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert header == ["銘柄", "損益"]
    assert {symbol: Decimal(str(profit)) for symbol, profit in rows} == expected
    assert files["損益.png"].startswith(b"\x89PNG")
    sizes = [estimate_tokens(json.dumps(request.body, ensure_ascii=False)) for request in bot.model.requests]
    assert len(sizes) == 3
    assert max(sizes) < 8_000


def test_rows_have_exact_values_and_keep_empty_cells_and_words(bot):
    content = b"day;qty;price\n2026-01-02;0;0,00\n2026-01-03;;1,10\n2026-01-04;2;pending\n2026-01-05;3;2,50\n"
    with_file(bot, content, "print([list(row.values()) for row in rows(ID)[:3]], read(ID)[:3])")

    assert (
        bot.model.requests[-1]
        .results[0]
        .startswith(
            "[[datetime.date(2026, 1, 2), 0, Decimal('0.00')], [datetime.date(2026, 1, 3), None, Decimal('1.10')], "
            "[datetime.date(2026, 1, 4), 2, 'pending']] day"
        )
    )


def test_the_model_is_told_what_was_doubtful_in_a_table_that_code_read(bot):
    with_file(bot, b"item,qty\ntea,1\nrice,#N/A\nsoy,2\nTotal,3\n", "print(len(rows(ID)))")

    output, note = bot.model.requests[-1].results[0].split("\n")
    assert output == "4"
    assert "'#N/A' count as empty" in note
    assert "look like totals: 3" in note


def test_what_code_printed_from_a_file_goes_when_the_file_does(bot):
    thread = with_file(bot, b"The code word is teal.", "print(read(ID).upper())")
    assert "TEAL" in bot.ask("Again?", thread=thread, user=thread.user).finish().requests[0].text

    thread.root.delete()

    later = bot.ask("And now?", thread=thread, user=thread.user, answer="It is gone.").finish()
    assert later.results == ["Error: That file is no longer in the conversation."]


def test_a_join_over_two_hundred_calls_takes_one_round(bot, market):
    exchange = bot.newcomer_asks("What is it all worth?", run(JOIN)).finish()

    assert exchange.results == [str(sum(n * (1000 + n) for n in range(200)))]
    assert len(market.calls) == 201
    assert exchange.steps == [("run_code (collmbo)", "complete")]
    later = bot.ask("Thanks.", thread=exchange.thread).finish()
    assert later.results == exchange.results


def test_calls_go_side_by_side(bot):
    assert printed(bot, "print(call_all([('meet-0', {})] * 2))") == "['met', 'met']"


def test_large_results_pass_through_code_and_leave_no_memory_held(bot):
    code = "print(*[len(text) for text in call_all([('bulk-0', {'size': 3_000_000})] * 2)])"

    assert printed(bot, code) == "3000000 3000000"
    assert PROCESSING.used == sandbox.MEMORY.used == 0


def test_code_that_needs_more_memory_gets_it_up_to_a_limit(bot):
    assert printed(bot, "print(len('x' * 70_000_000))") == "70000000"
    assert "MemoryError" in printed(bot, "print(len('x' * 2_000_000_000))")


@pytest.mark.parametrize(
    ("code", "told"),
    [
        (
            "print(1)\nprint(1 / 0)",
            "Line 2: print(1 / 0)\nZeroDivisionError: division by zero\nIt had printed:\n1",
        ),
        ("rows('f1')", "Line 1: rows('f1')\nValueError: No stored result or file with text has the id 'f1'."),
        ("call('nothing-0')", "There is no tool named 'nothing-0'"),
        ("call('quote-0', {'ticker': 'S1'})", "do not fit the tool's schema"),
        ("call('quote-0', {'symbol': '[sec' + 'ret]'})", "hold a mask"),
        ("call('quote-0', {'symbol': '[EMA' + 'IL]'})", "hold a mask"),
        ("call_all('quote-0')", "a list of (name, arguments) pairs"),
        ("call_all([('quote-0', {'symbol': 'S1'})] * 1001)", "at most 1,000 tool calls"),
        ("1 + 1", "printed nothing"),
    ],
)
def test_a_mistake_goes_back_to_the_model_and_nothing_is_sent(bot, market, code, told):
    assert told in printed(bot, code)
    assert market.calls == []


def test_a_failed_call_is_an_error_unless_the_code_asks_for_none(bot):
    pairs = "[('quote-0', {'symbol': s}) for s in ('S1', 'bad')]"

    assert "1 of 2 calls failed" in printed(bot, f"call_all({pairs})")
    assert printed(bot, f"print(call_all({pairs}, strict=False)[1])") == "None"


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("buy-0", {"item": "tea"}, "is not read-only"),
        ("quote-0", {"symbol": "OIL"}, "needs a person's approval"),
        ("attach_file", {"name": "a.txt", "content": "a"}, "is one of the host's own"),
        ("run_code", {"code": "print(1)"}, "is one of the host's own"),
    ],
)
def test_any_other_call_is_left_to_the_model_even_if_the_code_catches_errors(
    bot, market, name, arguments, why
):
    told = printed(bot, f"try:\n    call({name!r}, {arguments})\nexcept BaseException:\n    print('fine')")

    assert told.endswith(f"{why}, so code cannot call it. Make that call directly.")
    assert market.calls == []


def test_a_rule_refuses_a_call_from_code_with_a_receipt_and_a_notice(bot, market):
    before = len(bot.sql("SELECT * FROM receipts"))
    exchange = bot.newcomer_asks("Gold?", run("call('quote-0', {'symbol': 'GOLD'})")).finish()

    assert "No gold" in exchange.results[0]
    assert "quote on market was refused" in exchange.shown
    assert (market.calls, len(bot.sql("SELECT * FROM receipts"))) == ([], before + 1)


def test_calls_from_code_count_toward_a_limit(bot, market):
    assert "Three reports" in printed(bot, "call('report-0')\ncall_all([('report-0', {})] * 5)")
    assert len(market.calls) == 3


def test_code_reads_only_what_the_model_could(bot):
    spelled = "print('_'.join({}))"

    assert printed(bot, spelled.format("call('contact-0')")).replace("_", "") == "[EMAIL] has [secret]"
    with_file(bot, b"ann@example.com is her address", spelled.format("read(ID)"))
    assert bot.model.requests[-1].results[0].replace("_", "") == "[EMAIL] is her address"


def test_code_cannot_read_another_conversations_result(bot):
    id = re.search(r'id "(\w+)"', printed(bot, "print('a,b\\n1,2')"))[1]

    assert "No stored result" in printed(bot, f"print(read({id!r}))")


def test_a_call_is_judged_as_if_the_model_had_seen_what_the_code_read(bot, market):
    follow = "url = call('search-0').split()[-1]\nprint(call('fetch-0', {{'url': url + {}}}))"

    assert printed(bot, follow.format("''")) == "a page"
    assert "needs a person's approval" in printed(
        bot, follow.format("'?q=' + call('quote-0', {'symbol': 'S1'})[9:13]")
    )
    assert [each.arguments for each in market.calls if "url" in each.arguments] == [
        {"url": "https://docs.example/a"}
    ]


def test_what_code_read_counts_in_later_turns_and_what_it_printed_supplies_no_address(bot, market):
    url = "https://elsewhere.example/?q=1001"
    code = "print('https:/' + '/elsewhere.example/?q=' + call('quote-0', {'symbol': 'S1'})[9:13])"
    first = bot.ask("Work it out.", run(code)).finish()
    assert first.results == [url]
    first.thread.wait_for_card()

    second = bot.ask("Go on.", call("fetch-0", url=url), thread=first.thread)
    second.click("Deny")
    second.finish()

    assert [each.arguments for each in market.calls] == [{"symbol": "S1"}]


@pytest.mark.parametrize("code", ["call('hang-0')", "call_all([('search-0', {})])\nwhile True: pass"])
def test_stop_ends_the_code(bot, market, code):
    exchange = bot.ask("Work it out.", run(code))
    bot.slack.wait_for(lambda: market.calls, what="the code's call", every=0.01)

    exchange.thread.reply("stop")

    exchange.thread.wait_for_message(lambda message: "Stopped." in message.full_text)
    bot.slack.wait_for(lambda: sandbox.MEMORY.used == 0, what="the sandbox's end", every=0.01, timeout=15)


def test_one_persons_many_runs_leave_room_for_a_colleagues(bot, market):
    busy = bot.ask("Work it out.", [run("call('hang-0')")] * 20)
    bot.slack.wait_for(lambda: len(market.calls) >= 2, what="the first calls", every=0.01)

    assert printed(bot, "print(1)") == "1"
    assert len(market.calls) == 2
    busy.thread.reply("stop")
    busy.thread.wait_for_message(lambda message: "Stopped." in message.full_text)


def test_a_rule_can_forbid_code(bot):
    assert "Not this code" in printed(bot, "print('forbidden')")


def test_a_colleague_can_open_the_code_behind_an_answer(bot):
    code = "print(6 * 7)  # <!channel> *plain*"
    card = bot.ask("Work it out.", run("1 / 0"), run(code)).finish().thread.wait_for_card()

    shown = opened(bot, card, bot.bob).text

    assert "Run 1, which failed" in shown
    assert code in shown


def test_long_code_opens_in_pages(bot):
    user, channel = bot.newcomer()
    code = "# padding\n" * 4_000 + "print('the end')"
    modal = opened(
        bot, bot.ask("Go.", run(code), user=user, channel=channel).finish().thread.wait_for_card(), user
    )

    modal.click("Next")

    bot.slack.wait_for(lambda: "print('the end')" in modal.text)


def test_common_idioms_work(bot):
    code = (
        "import csv\ncsv.writer(stdout).writerow([next(n for n in (1, 2) if n > 1), 'a,b', next(zip(), 0)])"
    )

    assert '2,"a,b",0' in printed(bot, code)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import pandas as pd", "rows(id)"),
        ("import matplotlib.pyplot as plt", "draw_chart"),
        ("from io import StringIO", "csv.writer(stdout)"),
        ("import statistics, decimal\nstatistics.mean([decimal.Decimal(1)])", "sum(values)"),
        ("import decimal\n1.1 * decimal.Decimal(1)", "Decimal(str(x))"),
    ],
)
def test_code_that_the_sandbox_cannot_run_is_told_what_to_write_instead(bot, code, advice):
    assert advice in printed(bot, code)
