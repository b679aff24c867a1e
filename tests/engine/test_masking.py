import json
import re
from types import SimpleNamespace

import pytest

from collmbo_bot.core.messages import AssistantMessage, Prompt, ToolMessage, ToolRequest
from collmbo_bot.core.tools import Media
from collmbo_bot.engine.paging import RESULT_CHARACTERS, excerpt
from collmbo_bot.guard.redaction import RedactedModel, Redactor
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say

CARD = "4111 1111 1111 1111"


def test_instructions_earlier_arguments_and_pictures_hold_no_personal_data():
    requests = (
        ToolRequest("1", "mail", '{"to": "taro@example.jp", "order_id": 4111111111111111}'),
        ToolRequest("2", "pay", '{"card": 4111111111111111}'),
    )
    messages = [AssistantMessage("", requests), ToolMessage("1", "Sent.", (Media("image/png", "AAAA"),))]
    model = RedactedModel(SimpleNamespace(complete=lambda prompt: prompt), Redactor())

    sent = model.complete(Prompt("The account's owner is taro@example.jp.", messages))

    assert sent.system == "The account's owner is [EMAIL]."
    assert [json.loads(request.arguments) for request in sent.messages[0].requests] == [
        {"to": "[EMAIL]", "order_id": 4111111111111111},
        {"redacted": '{"card": [CARD]}'},
    ]
    assert sent.messages[1].media == ()


@pytest.mark.parametrize("datum", [CARD, "０９０－１２３４－５６７８", "taro@example.jp"])
def test_a_cut_never_leaves_the_start_of_a_number_or_an_address(datum):
    for length in range(5, len(datum)):
        shown, note = excerpt("id", f"連絡先は{datum}です", 4 + length).split("\n")
        assert (shown, "offset 4," in note) == ("連絡先は", True)


def test_a_long_result_cannot_be_read_in_pieces_or_searched_for_personal_data(start, model):
    at = RESULT_CHARACTERS - 10

    def respond(request):
        if not request.results:
            return call("statement-0")
        id = re.search(r'id "(\w+)"', request.results[0])[1]
        reads = [call("read_result", id=id, offset=at + 10), call("read_result", id=id, search="4111")]
        return say("Done.") if request.results[1:] else reads

    with McpServer() as bank:
        bank.tool(read_only=True, name="statement")(lambda: "\n" * at + f"{CARD} paid 30 dollars")
        model.respond_with(respond)
        start(servers={"bank": bank}, REDACTION_ENABLED="true").ask()

    first, page, found = model.requests[-1].results
    # The id begins with the time, so it can hold any digits.
    assert "4111" not in re.sub(r'id "\w+"', "", first)
    assert page.endswith("\n********* paid 30 dollars")
    assert found == "That text does not occur."
