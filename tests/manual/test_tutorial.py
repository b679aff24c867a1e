"""The tutorial, with its own files, commands and messages."""

import pytest

from tests.manual.pages import read
from tests.manual.tutorial import follow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return follow(tmp_path_factory.mktemp("tutorial"))


def test_the_tutorial_leads_to_a_price_an_approved_order_a_refusal_and_their_receipts(seen):
    assert (seen.price.values[-1]["price"], seen.price.cards) == ("230.50", [])
    assert seen.order.values[-1]["total"] == "461.00"
    assert "Order cap" in seen.refusal.shown
    assert seen.refusal.cards == []
    assert all(word in seen.printed["receipts list"] for word in ("approved", "ok", "blocked"))
    assert "Verified" in seen.printed["receipts verify"]


def test_the_drawings_show_what_the_bot_sends_today(seen):
    saved = {name: read(f"docs/{name}") for name in seen.pictures}

    assert saved == seen.pictures, "Run python -m tests.manual.tutorial"
