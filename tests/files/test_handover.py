import pytest

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits, references
from collmbo_bot.files.attachments import ConversationFiles, File
from collmbo_bot.files.references import BadFileReference, FileReferences

FILES = [
    File("t", "t.csv", FileContent("a,1")),
    File("p", "p.png", FileContent(media=Media("image/png", ""))),
]
HANDOVER = FileReferences(None, "thread", ConversationFiles({file.id: file for file in FILES}))


@pytest.fixture(autouse=True)
def stored(monkeypatch):
    texts = {"t": b"a,1", "p": b""}
    monkeypatch.setattr(references, "file_text", lambda database, conversation, id: texts[id])
    return texts


def test_a_file_that_changed_after_the_call_was_proposed_is_not_sent(stored):
    sealed = HANDOVER.sealed({"csv": "attached-file:t"})
    assert HANDOVER.filled(sealed) == {"csv": "a,1"}

    stored["t"] = b"a,9"

    with pytest.raises(BadFileReference, match="has changed"):
        HANDOVER.filled(sealed)


def test_a_file_goes_as_a_data_uri_with_its_type(monkeypatch):
    monkeypatch.setattr(references, "file_content", lambda *_: b"abc")

    sealed = HANDOVER.sealed({"uri": "attached-file-uri:p"})

    assert sealed["uri"].startswith("attached-file-uri:p p.png, 3 bytes")
    assert (
        HANDOVER.filled(sealed)
        == references.refilled(None, "", sealed)
        == {"uri": "data:image/png;base64,YWJj"}
    )


def test_a_picture_is_not_sent_as_an_empty_text():
    with pytest.raises(BadFileReference, match="has no text"):
        HANDOVER.sealed({"csv": "attached-file:p"})


def test_one_call_cannot_name_a_file_without_end(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 3)

    with pytest.raises(BadFileReference, match="too large"):
        HANDOVER.sealed({"csvs": ["attached-file:t"] * 3})
