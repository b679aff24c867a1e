from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.messages import AssistantMessage, ToolMessage, ToolRequest, UserMessage
from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call, Round
from collmbo_bot.engine.context import fit

texts = st.builds(lambda letter, count: letter * count, st.sampled_from("aあ"), st.integers(1, 9000))


def a_round(results):
    requests = tuple(ToolRequest(f"r{n}", "tool", "{}") for n in range(len(results)))
    calls = tuple(
        Call(f"c{n}", None, "tool", {}, result=Result(Outcome.OK, text)) for n, text in enumerate(results)
    )
    return Round(0, AssistantMessage("", requests), calls)


rounds = st.lists(texts, min_size=1, max_size=3).map(a_round)


@given(
    st.lists(texts.map(UserMessage) | rounds, max_size=12),
    texts,
    st.lists(rounds, max_size=1),
    st.integers(2000, 60_000),
)
def test_any_conversation_fits_with_its_question_and_no_call_parted_from_its_result(
    earlier, asked, own, budget
):
    fitted = fit([*earlier, UserMessage("Q" + asked), *own], len(earlier), budget, None)

    assert sum(estimate_tokens(message.text) for message in fitted.messages) <= budget
    assert sum(message.text.startswith("Q") for message in fitted.messages) == 1
    open_requests = []
    for message in fitted.messages:
        if isinstance(message, ToolMessage):
            assert message.request_id == open_requests.pop(0)
        else:
            assert not open_requests
            open_requests = [request.id for request in getattr(message, "requests", ())]
    assert not open_requests


def test_old_results_are_shortened_before_anything_that_a_person_said_is_dropped():
    entries = [UserMessage("first"), a_round(["x" * 30_000]), UserMessage("second"), a_round(["y" * 9000])]

    fitted = fit(entries, 2, 4000, None)

    first, _, old, second, _, new = (message.text for message in fitted.messages)
    assert (first, second, new) == ("first", "second", "y" * 9000 + '\n[id "c0"]')
    assert 'read_result with id "c0"' in old
    assert fitted.needs_summary


def test_a_turns_earlier_results_are_shortened_before_its_latest():
    fitted = fit([UserMessage("Q"), a_round(["x" * 30_000]), a_round(["y" * 9000])], 0, 4000, None)

    _, _, earlier, _, latest = (message.text for message in fitted.messages)
    assert (len(earlier) < 1200, latest) == (True, "y" * 9000 + '\n[id "c0"]')
