import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.guard.policy.loader import load_policy, parse_policy
from collmbo_bot.guard.policy.simulator import try_examples
from collmbo_bot.guard.policy.spec import json_schema
from collmbo_bot.settings import SetupError
from tests.guard.policy.calls import NOW, ruling, word
from tests.manual.pages import fenced, read

EXAMPLES = [
    text for page in ("policy", "receipts", "reference") for text in fenced(f"docs/{page}.md", "yaml")
]
HEAD = "rules:\n  - name: a\n    then: ask\n    "


def mistake_in(text):
    with pytest.raises(SetupError) as raised:
        load_policy(text)
    return str(raised.value)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("tols: x", '"tols" is not a known key. Did you mean tool?'),
        ("then: deny", '"then" is already on line 3'),
        ("when: {x: {maximun: 5}}", "Did you mean maximum?"),
        ("when: {x: {$ref: '#'}}", "Here you can use: minimum"),
        ("when: {x: {maximum: '5'}}", '"maximum" must be a number'),
        ("when: {x: {maximum: true}}", '"maximum" must be a number'),
        ("when: {x: {maximum: -5}}", "zero or more"),
        ("when: {x: {maximum: 1e3}}", "1e3 is ambiguous"),
        ("when: {x: {maximum: .inf}}", ".inf is ambiguous"),
        ("when: {x: {maximum: ５００}}", "plain digits"),
        ("when: {x: {maximum: 2,000}}", "without commas"),
        ("when: {x: {minimum: 9, maximum: 5}}", "nothing could match"),
        ("when: {x: {multipleOf: 0}}", "above zero"),
        ("when: {x: {pattern: '('}}", "not a valid regular expression"),
        ("when: {x: [SE, NO]}", "NO is ambiguous"),
        ("when: {x: 0700}", "quote it"),
        ("when: {x: '> 100'}", "plain text"),
        ("when: {x: 'BTC, ETH'}", "plain text"),
        ("when: {x: BTC*}", "plain text"),
        ("when: {x: }", "has no value"),
        ("when: {}", "is empty"),
        ("tool: []", "empty list"),
        ("tool: a, b", "or a list"),
        ("tool: *_order", "Quote a pattern"),
        ("channel: #trading", "A # starts a comment"),
        ("channel: trading", "channel id"),
        ("person: alice", "member id"),
        ("group: @traders", "quote text that starts with @"),
        ("except: {}", "exempt every call"),
        ("approvers: {person: U1, count: 2}", "fewer than 2"),
        ("ignore: 5", 'cannot be "5"'),
        ('tool: "a\\u200b"', r'cannot be "a\u200b"'),
        ("when: {x: [a, null]}", "must be a text"),
        ("when: {x: [[a]]}", "must be a text"),
        pytest.param("x" * 200 + ": 1", "x" * 99 + '…" is not a known key', id="long key"),
        ("limit: {max: 1}", '"per" is missing'),
        ("limit: {max: 1, per: daily}", "\"per\" must be 'minute'"),
        ("limit: [{max: 1, per: day}, {max: 2, per: day}]", "twice"),
        ("tool: !!python/name:os.getcwd x", "tags are not supported"),
        ("<<: {tool: x}", "Merging"),
        ("tool: \x07", "control character"),
        ("tool: &a [*a]", "no earlier anchor"),
        pytest.param("tool: " + "[" * 100_000, "nest", id="very deep"),
        pytest.param("tool: " + "[" * 40 + "]" * 40, "nested more than 30", id="deep"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_line_and_the_mend(line, advice):
    message = mistake_in(HEAD + line + "\n")

    assert message.startswith("POLICY: line 4: ")
    assert advice in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("# nothing\n", "line 1: the policy is empty"),
        ("- name: a\n", "line 1: the policy must be a mapping"),
        ("rules:\n  - name: a\n", 'line 2: "rules" has a rule that does nothing'),
        (HEAD + "\n  - {name: a, then: deny}", 'line 5: "name" is taken'),
        (HEAD + "when:\n      x:\n        - a\n        - [b]", "line 7: "),
        ("rules: []\n---\nrules: []", "line 3: a second document"),
        ("rules: []\ntimezone: ../JST", 'line 2: "timezone" is not a known time zone'),
        ("servers:\n  a: dryrun", "line 2: \"a\" must be 'normal'"),
        ("servers:\n  'a*': dry-run", 'line 2: "a*" must name one server'),
        ("tests:\n  - {tool: a, expect: ask, rule: b}", 'line 2: "rule" is not the name of a rule'),
        ("servers:\n  a: dry-run\n  A: normal", 'line 2: "a" must name one server'),
        ("rules: [{name: a, then: allow, approvers: {admins: true}}]", 'line 1: "approvers" needs then: ask'),
        ("rules: [{name: a, then: deny, require: {x: 1}}]", 'line 1: "then" deny refuses every'),
        ("rules: [{name: a, then: deny, limit: {max: 1, per: day}}]", 'line 1: "then" deny refuses every'),
        ("rules: [{name: a, optional: x, limit: {sum: x, max: 1, per: day}}]", 'line 1: "optional" cannot'),
        ("missing.yaml", "cannot read the file"),
    ],
)
def test_a_mistake_outside_a_rule_is_placed_too(text, start):
    assert mistake_in(text).startswith(f"POLICY: {start}")


def test_aliases_work_but_a_bomb_of_them_is_refused():
    shared = "rules: [{name: a, tool: &t [x, place_order], then: ask}, {name: b, tool: *t, then: deny}]"
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))

    assert word(load_policy(shared)) == "deny"
    assert "too large" in mistake_in(bomb)
    assert "too large" in mistake_in(
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "policy.yaml"
    path.write_bytes("rules:\r\n  - name: 注文は禁止です\r\n    then: deny\r\n".encode(encoding))

    assert '"注文は禁止です"' in ruling(load_policy(str(path))).verdict.reason


@given(st.sampled_from(EXAMPLES), st.data())
def test_a_damaged_policy_loads_or_names_a_line(text, data):
    at = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:at]
        + data.draw(st.text("[]{}:,-*&!#'\n 0a?|", max_size=3))
        + text[at + data.draw(st.integers(0, 9)) :]
    )
    try:
        list(try_examples(parse_policy(damaged), NOW))
    except SetupError as error:
        problem = str(error)
    else:
        return
    assert re.fullmatch(r"POLICY: line \d+: .+", problem)


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_in_the_docs_passes_its_tests_and_the_published_schema(text):
    trials = list(try_examples(load_policy(text), NOW))

    assert trials
    assert [trial for trial in trials if not trial.passed] == []
    jsonschema.validate(yaml.safe_load(text), json_schema())


def test_the_published_schema_is_the_codes():
    assert json.loads(read("docs/policy.schema.json")) == json_schema()


@pytest.mark.parametrize("line", ["tols: x", "when: {x: {maximun: 5}}", "channel: trading", "read_only:"])
def test_an_editor_flags_what_the_loader_refuses(line):
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(yaml.safe_load(HEAD + line))
