"""How a server's pages become one list."""

import pytest

from collmbo_bot.tools.client import listing
from collmbo_bot.tools.client.transport import ServerFault


def page(name, **more):
    return {"tools": [{"name": name}], **more}


def names(pages):
    """`pages` is by cursor. The server refuses any other."""

    def fetch(cursor):
        if cursor not in pages:
            raise ServerFault("Invalid cursor")
        return pages[cursor]

    return "".join(tool["name"] for tool in listing.paged("tools", fetch))


def test_an_empty_cursor_leads_to_the_next_page():
    pages = {None: page("a", nextCursor=""), "": page("b", nextCursor="2"), "2": page("c", nextCursor=None)}

    assert names(pages) == "abc"


@pytest.mark.parametrize("then", [{}, {"": page("a", nextCursor="2")}, {"": {"tools": [], "nextCursor": ""}}])
def test_a_server_that_means_the_end_by_an_empty_cursor_is_listed_once(then):
    assert names({None: page("a", nextCursor="2"), "2": page("b", nextCursor="")} | then) == "ab"


def test_a_page_that_fails_is_not_taken_for_the_end():
    with pytest.raises(ServerFault, match="Invalid cursor"):
        names({None: page("a", nextCursor="2")})


def test_pages_meet_the_limit_of_size_together(monkeypatch):
    monkeypatch.setattr(listing, "MAX_MESSAGE_BYTES", 150)

    with pytest.raises(ServerFault, match="more than the limit"):
        names({None: page("a" * 100, nextCursor="2"), "2": page("b" * 100)})
