import re

from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.tools.offer.names import offered_name


def test_a_plain_name_only_gains_its_servers_index():
    assert offered_name("place_order", 12) == "place_order-12"


def test_an_alias_keeps_the_words_and_is_the_same_in_every_process():
    assert offered_name("files.read/café", 0) == "files_read_cafe_b87dd1b68d-0"


def test_a_tool_cannot_take_the_alias_of_another():
    alias = offered_name("a.b", 0)

    assert offered_name(alias.removesuffix("-0"), 0) != alias


@given(st.sets(st.tuples(st.text() | st.text("a-1._", max_size=80), st.integers(0, 200))))
def test_every_name_suits_every_provider_and_no_two_tools_share_one(tools):
    names = {offered_name(tool, index) for tool, index in tools}

    assert len(names) == len(tools)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names)
