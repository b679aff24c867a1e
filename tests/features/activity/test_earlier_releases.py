"""What format 1 stored still shows."""

from contextlib import closing
from datetime import UTC

from collmbo_bot.features.activity import report, store
from collmbo_bot.store import usage
from collmbo_bot.store.schema import open_database
from tests.store.features import MIGRATIONS
from tests.store.formats.samples import load, sample


def test_a_turn_of_format_1_shows_its_calls_and_can_be_rated(url):
    load(url, sample(url, "1").read_text(encoding="utf-8"))
    with closing(open_database(url, MIGRATIONS)) as database:
        (turn,) = (each for each in store.latest(database, 5, store.TurnFilter()) if each.state == "done")
        store.rate(database, turn.id, "U1", True, UTC)
        sections = list(report.sections(store.details(database, turn.id), UTC))

        assert turn.usage is None
        assert any("kept no prompt" in each.text for each in sections)
        assert any(each.heading.startswith("Call: ") for each in sections)
        assert usage.grouped(database, "model", None, None) == {usage.UNKNOWN_MODEL: usage.Totals(good=1)}
