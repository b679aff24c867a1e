import io

import pytest
from dotenv import dotenv_values

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Outcome
from collmbo_bot.llm.vector_stores import NOTHING, KnowledgeBase
from collmbo_bot.settings import SetupError, parse_settings
from tests.moving.page import DOTENV
from tests.moving.stores import vector_stores

KEY = "a-key-of-no-usual-shape"


@pytest.fixture
def search(monkeypatch):
    with vector_stores(
        vs_handbook=["Leave is 20 days.", "Lunch is free."], vs_contracts=["Leave lapses."]
    ) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)

        def search(query, **variables):
            settings = parse_settings(dotenv_values(stream=io.StringIO(DOTENV)) | variables)
            return KnowledgeBase(settings, Secrets([KEY])).search(query)

        yield search


def test_every_store_is_searched(search):
    assert search("Leave").text == "From a.md:\nLeave is 20 days.\n\nFrom a.md:\nLeave lapses."


def test_a_search_without_a_hit_says_so(search):
    assert search("Parking").text == NOTHING


def test_a_failed_search_is_not_nothing_found(search):
    result = search("Parking", VECTOR_STORE_IDS="vs_handbook,vs_gone")

    assert result.outcome is Outcome.FAILED
    assert "vs_gone failed" in result.text
    assert "No such store" in result.text
    assert KEY not in result.text


def test_one_failed_store_hides_no_other_stores_passages(search):
    result = search("Lunch", VECTOR_STORE_IDS="vs_gone,vs_handbook")

    assert result.outcome is Outcome.OK
    assert "vs_gone failed" in result.text
    assert "Lunch is free." in result.text


@pytest.mark.parametrize("provider", ["", "opnai", "anthropic"])
def test_a_provider_that_cannot_search_stops_start_up(search, provider):
    with pytest.raises(SetupError, match=r"^VECTOR_STORE_PROVIDER"):
        search("Leave", VECTOR_STORE_PROVIDER=provider)
