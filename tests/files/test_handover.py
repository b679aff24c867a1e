import pytest

from collmbo_bot.core.attachments import Reading
from collmbo_bot.core.tools import Media
from collmbo_bot.files import handover, limits
from collmbo_bot.files.handover import Handover, Undeliverable
from collmbo_bot.files.library import File, Shelf

FILES = [File("t", "t.csv", Reading("a,1")), File("p", "p.png", Reading(media=Media("image/png", "")))]
HANDOVER = Handover(None, "thread", Shelf({file.id: file for file in FILES}))


@pytest.fixture(autouse=True)
def stored(monkeypatch):
    texts = {"t": b"a,1", "p": b""}
    monkeypatch.setattr(handover, "file_text", lambda database, conversation, id: texts[id])
    return texts


def test_a_file_that_changed_after_the_call_was_proposed_is_not_sent(stored):
    sealed = HANDOVER.sealed({"csv": "attached-file:t"})
    assert HANDOVER.filled(sealed) == {"csv": "a,1"}

    stored["t"] = b"a,9"

    with pytest.raises(Undeliverable, match="has changed"):
        HANDOVER.filled(sealed)


def test_a_picture_is_not_sent_as_an_empty_text():
    with pytest.raises(Undeliverable, match="has no text"):
        HANDOVER.sealed({"csv": "attached-file:p"})


def test_one_call_cannot_name_a_file_without_end(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 3)

    with pytest.raises(Undeliverable, match="too large"):
        HANDOVER.sealed({"csvs": ["attached-file:t"] * 3})
