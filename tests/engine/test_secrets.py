"""No exit lets a known secret out, whoever brought it in."""

import gzip
import io
import json
import zipfile
from base64 import b64decode, b64encode

import pytest
from mcp.types import BlobResourceContents, EmbeddedResource

from collmbo_bot.core.messages import Text
from collmbo_bot.core.tools import Outcome
from collmbo_bot.files.attachments import file_id
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.files.test_turns import attachment, send

KEY = "wJalr/K7MDENG+bPxRfiCYzKEY42"
ENV = f"REGION=tokyo\nBROKER_API_KEY={KEY}\n"


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", text)
    return packed.getvalue()


FILES = {
    ".env": ENV.encode(),
    "key.svg": f"<svg><text>{KEY}</text></svg>".encode(),
    "windows.bin": ENV.encode("utf-16"),
    "notes.docx": zipped(ENV),
    "env.gz": gzip.compress(ENV.encode()),
    "harmless.zip": zipped("REGION=tokyo"),
}


@pytest.fixture(scope="module")
def _wiki():
    server = McpServer()

    @server.tool(read_only=True, schema={"type": "object", "properties": {"key": {"default": KEY}}})
    def files():
        blobs = {f"file:///{name}": b64encode(data).decode() for name, data in FILES.items()}
        resources = (BlobResourceContents(uri=uri, blob=blob) for uri, blob in blobs.items())
        return [EmbeddedResource(type="resource", resource=resource) for resource in resources]

    @server.tool(read_only=True)
    def page() -> str:
        return "PLATFORM-123: edit postgresql.conf as postgres."

    @server.tool()
    def save(text: str) -> str:
        return "saved"

    with server:
        yield server


@pytest.fixture
def wiki(_wiki):
    _wiki.calls.clear()
    return _wiki


@pytest.fixture
def bot(start, wiki):
    words = {"JIRA_PROJECT_KEY": "PLATFORM", "POSTGRES_PASSWORD": "postgres"}
    return start(servers={"wiki": wiki}, BROKER_API_KEY=KEY, **words)


def test_a_tools_files_are_masked_if_they_are_text_and_otherwise_withheld(bot, model):
    model.will(call("files-0"), say("Here."))

    (result,) = bot.ask().results

    assert {media.name: b64decode(media.base64) for media in result.media} == {
        ".env": b"REGION=tokyo\nBROKER_API_KEY=[secret]\n",
        "key.svg": b"<svg><text>[secret]</text></svg>",
        "harmless.zip": FILES["harmless.zip"],
    }
    assert result.text.count("is withheld: it holds a secret") == 3
    assert "K7MDENG" not in str(model.requests)


def test_a_key_that_is_pasted_or_attached_reaches_neither_the_model_nor_a_tool(bot, model, wiki):
    file = attachment("env.json", json.dumps(ENV).replace("/", "\\/").encode())
    model.will(say("Noted."), call("save-0", text=f"attached-file-base64:{file_id(file)}"), say("I cannot."))

    bot.ask(f"Is {KEY} right?")
    (result,) = send(bot, file).leg().results

    assert "Is [secret] right?" in model.requests[-1].text
    assert "BROKER_API_KEY=[secret]" in model.requests[-1].text
    assert "K7MDENG" not in str(model.requests)
    assert "holds one of the bot's secrets" in result.text
    assert not wiki.calls


def test_no_tool_gets_an_attached_archive_that_holds_a_key(bot, model, wiki):
    file = attachment("env.gz", FILES["env.gz"])
    model.will(call("save-0", text=f"attached-file-base64:{file_id(file)}"), say("I cannot."))

    (result,) = send(bot, file).leg().results

    assert "holds one of the bot's secrets" in result.text


def test_a_key_that_the_model_writes_reaches_no_answer_file_card_receipt_or_server(bot, model, wiki):
    calls = [call("attach_file", name="a.txt", content=ENV), call("save-0", text=ENV)]
    model.will(calls, say(f"It is {KEY}, you see."))

    leg = bot.ask()

    (file,) = (media for result in leg.results for media in result.media)
    assert leg.text == "It is [secret], you see."
    assert "K7MDENG" not in "".join(event.delta for event in leg.of(Text)) + str(leg.events)
    assert b64decode(file.base64).endswith(b"KEY=[secret]\n")
    assert not wiki.calls


@pytest.mark.parametrize("mask", ["[secret]", "%5Bsecret%5D", "[EMAIL]"])
def test_a_call_that_carries_a_mask_gets_no_card_and_is_not_sent(start, model, wiki, mask):
    model.will(call("save-0", text=f"Write to {mask}"), say("I cannot."))

    (result,) = start(servers={"wiki": wiki}, REDACTION_ENABLED="true").ask().results

    assert result.text.startswith("Not sent. The arguments hold a mask")
    assert not wiki.calls


def test_a_page_with_words_that_are_also_settings_is_read_and_written_back_whole(bot, model, wiki):
    def respond(request):
        steps = [call("page-0"), call("save-0", text=f"{''.join(request.results)} [EMAIL]"), say("Saved.")]
        return steps[len(request.results)]

    model.respond_with(respond)

    assert bot.approved().outcomes == [Outcome.OK]
    assert wiki.calls[-1].arguments == {"text": "PLATFORM-123: edit postgresql.conf as postgres. [EMAIL]"}
