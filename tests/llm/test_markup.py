import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collmbo_bot.llm.markup import MarkupFilter

CLEANED = [
    ("<think>Let me see.\n```</think>\n\nIt is 5.", "It is 5."),
    ("\n<thinking>a</thinking> One. <reasoning>b</reasoning> Two.", "One. Two."),
    ("<seed:think>a</seed:think>五です。<think>b</think>以上。", "五です。以上。"),
    ("[THINK]a[/THINK]Five.", "Five."),
    ("◁think▷a◁/think▷Five.", "Five."),
    ("<|channel>thought\na<channel|>Five.", "Five."),
    (
        "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Five.<|return|>",
        "Five.",
    ),
    ("The user wants a sum.\n</think>\n\nFive.", "Five."),
    ("<think>a</think>A draft.</think>Five.", "Five."),
    ("Five.</think>", "Five."),
    ("<think>It never ends", ""),
    ('<message from="Collmbo" at="Sat 2027-01-02 09:00 +0900">\nFive.\n</message>\n', "Five."),
    ("<message>Five.</message>", "Five."),
    ("Five.\n</message>", "Five."),
    ("<|begin_of_box|>5<|end_of_box|> it is.<|im_end|>", "5 it is."),
    ("It rose.\ue200cite\ue202turn0search0\ue202turn0news1\ue201 Then it fell.", "It rose. Then it fell."),
    ('Ask \ue200entity\ue202["company","Sony","maker"]\ue201 first.', "Ask Sony first."),
    ("上がった【4:0†report.pdf】。", "上がった。"),
    (
        'Up.<grok:render type="render_inline_citation">\n<argument name="id">3</argument>\n</grok:render>',
        "Up.",
    ),
    ('<cite index="1-2">It rose</cite>.', "It rose."),
    ("Use `<think>`.\n<think>a</think>\nDone.", "Use `<think>`.\nDone."),
]
UNTOUCHED = [
    "  a < b, x[1], ~5 and 【重要】 \n",
    "Use `<think>a</think>` or ``a ` </think>``.",
    "```xml\n<think>a</think>\n<message from='a'>\n<tool_call>{}</tool_call>\n```\nDone.",
    "````\n```\n<think>a</think>\n```\n````",
    "~~~\n</think>\n~~~",
    "Models put reasoning between <think> and </think> tags.",
    "推論は<think>と</think>の間に、呼び出しは<tool_call>タグに入ります。",
    'It ends with "</think>", or 「<|im_end|>」.',
    "The <tool_call> tag holds a call.",
    "It has two parts.\n<think> opens the first.",
    "Send this: <message>hi</message>",
    "It ends in <thi",
]
CALLS = [
    '<tool_call>\n{"name": "fetch-0"}\n</tool_call>',
    '<tool_call>[{"name": "fetch-0"}]',
    "<tool_call>fetch-0<arg_key>url</arg_key>",
    "<function=fetch-0><parameter=url>a</parameter></function>",
    '<function_calls>\n<invoke name="fetch-0">',
    '<minimax:tool_call>\n<invoke name="fetch-0">',
    '[TOOL_CALLS]fetch-0[ARGS]{"url": "a"}',
    '<|python_tag|>{"name": "fetch-0"}',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function",
    "<｜DSML｜tool_calls>",
    "<|tool_calls_section_begin|>",
    "<|channel|>commentary to=functions.fetch-0",
]


def read(deltas):
    reader, shown = MarkupFilter(), ""
    for delta in deltas:
        was_reasoning, new = reader.feed(delta)
        shown = ("" if was_reasoning else shown) + new
    text = reader.finish()
    assert text.startswith(shown)
    return text, reader.has_call


@pytest.mark.parametrize(("written", "meant"), [*CLEANED, *((each, each) for each in UNTOUCHED)])
def test_markup_goes_but_code_and_mentions_stay(written, meant):
    assert read([written]) == read(written) == (meant, False)


@pytest.mark.parametrize("call", CALLS)
def test_a_call_in_the_text_is_noticed_and_never_shown(call):
    assert read([f"Let me look {call}"]) == read(f"Let me look {call}") == ("Let me look", True)


def test_plain_words_are_not_held_back():
    reader = MarkupFilter()

    assert [reader.feed(each)[1] for each in ("One", " <b>", " two[1]")] == ["One", " <b>", " two[1]"]


PIECES = [*'`~<>[]\n "a.{', "```", "<think>", "</think>", "<message>", "</message>", "<tool_call>", "<|end|>"]
TEXTS = st.lists(
    st.sampled_from(PIECES) | st.sampled_from([*dict(CLEANED), *UNTOUCHED, *CALLS[:3]]), max_size=12
).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(TEXTS, st.lists(st.integers(0, 150)))
def test_any_split_of_a_text_gives_the_same_result(text, cuts):
    edges = [0, *sorted(cuts), None]

    assert read([text]) == read(text) == read(map(text.__getitem__, map(slice, edges, edges[1:])))
