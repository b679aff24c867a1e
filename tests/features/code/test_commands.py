"""`run_code` in the terminal."""

import json

from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.features.code.tools import SPEC
from tests.fakes.models import FakeModel, call, say
from tests.harness import collmbo


def test_a_chat_runs_code_and_shows_it_when_asked(tmp_path):
    code = "from decimal import Decimal\nprint(Decimal('0.1') * 3)"
    with FakeModel("openai") as model:
        model.will(call("run_code", code=code), say("It is 0.3."))
        chat = collmbo("chat", cwd=tmp_path, env=model.env, typed="Three tenths?\n/code\n")

    assert model.requests[-1].results == ["0.3"]
    assert code in chat.stdout.partition("Type /code to see the code that ran.")[2]


def test_the_tools_spec_is_short():
    assert estimate_tokens(SPEC.name + SPEC.description + json.dumps(SPEC.schema)) <= 250
