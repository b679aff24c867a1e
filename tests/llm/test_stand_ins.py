"""The other tests mean something only if the stand-ins refuse what the providers refuse."""

import json

import httpx

from tests.fakes.models import anthropic, bedrock, gemini, openai, say
from tests.llm.asking import HELLO, ask, called

BEARER = {"Authorization": f"Bearer {openai.KEY}"}
DOORS = {
    "openai": ("/v1/chat/completions", BEARER),
    "responses": ("/v1/responses", BEARER),
    "anthropic": ("/v1/messages", {"x-api-key": anthropic.KEY, "anthropic-version": "2023-06-01"}),
    "gemini": ("/v1beta/models/gemini:generateContent", {"x-goog-api-key": gemini.KEY}),
    "bedrock": ("/model/claude/converse", {"Authorization": f"AWS4-HMAC-SHA256 Credential={bedrock.KEY}/"}),
}


def test_a_bad_name_a_bad_schema_and_an_unanswered_call_are_refused(fake, model):
    fake.respond_with(lambda _: say("Hi."))
    ask(model, HELLO, *called(), stream=False)
    body = fake.requests[0].body
    [turns] = {"messages", "contents", "input"} & set(body)
    good = json.dumps(body)
    path, headers = DOORS[fake.provider]
    bodies = [
        good,
        good.replace("fetch-0", "fetch 0"),
        good.replace('"string"', '"text"'),
        json.dumps(body | {turns: body[turns][:-1]}),
    ]

    with httpx.Client(base_url=fake.url, headers=headers, verify=False) as client:
        assert [client.post(path, content=each).status_code for each in bodies] == [200, 400, 400, 400]
