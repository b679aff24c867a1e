"""The protocol's own test server: every kind of result, progress and elicitation."""

import gzip

import pytest

from tests.contracts.stand_ins.alpaca import SECRET
from tests.fakes.models import call

# A second bot, and three outside programs.
pytestmark = pytest.mark.slow


def only_file(asked):
    (file,) = asked.bot.slack.wait_for(lambda: asked.thread.files, about=asked.thread)
    return file


def test_an_image_reaches_the_model_and_the_thread(local):
    asked = local.newcomer_asks("show me", call("get-tiny-image-4")).finish()

    assert sum(len(message.images) for message in asked.requests[-1].messages) == 1
    assert only_file(asked).content.startswith(b"\x89PNG")


def test_audio_reaches_the_thread_and_a_model_that_cannot_hear_is_told_of_it(local):
    asked = local.newcomer_asks("record", call("record-0")).finish()

    assert "Left out" in asked.results[0]
    assert only_file(asked).content == b"RIFF"


def test_a_linked_resource_can_be_read(local):
    uri = "demo://resource/dynamic/text/2"
    read = call("read_resource_4", uri=uri)
    links, content = (
        local.newcomer_asks("links", call("get-resource-links-4", count=2), read).finish().results
    )

    assert f"[Resource link: {uri}" in links
    assert "Resource 2: This is a plaintext resource" in content


def test_embedded_text_reaches_the_model_and_an_embedded_file_the_thread(local):
    texts = [call("get-resource-reference-4", resourceType=kind, resourceId=7) for kind in ("Text", "Blob")]
    packed = call(
        "gzip-file-as-resource-4", name="a.gz", data="data:text/plain;base64,aGk=", outputType="resource"
    )
    asked = local.newcomer_asks("embed", [*texts, packed]).approve()

    assert ["Resource 7: This is a" in result for result in asked.results[:2]] == [True, True]
    assert (only_file(asked).name, gzip.decompress(only_file(asked).content)) == ("a.gz", b"hi")


def test_structured_content_reaches_the_model_once(local):
    asked = local.newcomer_asks("weather", call("get-structured-content-4", location="Chicago")).finish()

    assert asked.values[0].keys() == {"temperature", "conditions", "humidity"}
    assert asked.results[0].count("humidity") == 1


def test_a_long_operation_shows_how_far_it_is(local):
    asked = local.newcomer_asks("work", call("trigger-long-running-operation-4", duration=3, steps=10))
    local.slack.wait_for(lambda: any("0%" in title for title, _ in asked.steps), about=asked.thread)

    assert "completed" in asked.finish().results[0]
    assert asked.statuses == ["complete"]


def test_the_servers_question_is_a_form_with_its_defaults_and_checks(local):
    asked = local.newcomer_asks("ask me", call("trigger-elicitation-request-4"))
    asked.click("Approve")
    asked.click("Answer")
    form = local.slack.wait_for_modal()
    answers = {"String": "山田 花子", "Titled Multiple Select Enum": ["Salmon", "Trout"]}
    assert len(form.labels) == 13
    assert form.submit(answers | {"Integer": 101}).keys() == {"Integer"}
    assert form.submit(answers | {"Integer": 7}) == {}

    content = asked.finish().values[0]["content"]
    assert (content["name"], content["integer"], content["number"]) == ("山田 花子", 7, 3.14)
    assert (content["titledMultipleSelectEnum"], content["legacyTitledEnum"]) == (
        ["fish-2", "fish-3"],
        "pet-1",
    )
    assert "山田" not in asked.shown


def test_the_servers_question_can_be_declined(local):
    asked = local.newcomer_asks("ask me", call("trigger-elicitation-request-4"))
    asked.click("Approve")
    asked.click("Decline")

    assert asked.finish().values[0] == {"action": "decline"}


def test_a_child_gets_none_of_the_bots_variables_nor_another_servers(local):
    (environment,) = local.newcomer_asks("environment", call("get-env-4")).finish().values

    assert SECRET in local.env.values()
    assert "PATH" in environment
    # By name, since a secret's value would be masked on its way to the model.
    assert environment.keys() <= {
        "PATH",
        "HOME",
        "LANG",
        "TMPDIR",
        "UV_PYTHON_DOWNLOADS",
        "PWD",
        "SHLVL",
        "_",
    }
