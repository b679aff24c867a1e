"""Resources, forms, files and prompts from Slack, on a scripted server. The slow tests use real ones."""

from tests.fakes.models import call, say
from tests.fakes.slack.interactions import Card


def test_the_model_lists_a_template_and_reads_it_with_no_card(remote):
    read = call("read_resource_3", uri="studio://scene/dawn")
    listed, content = remote.newcomer_asks("what is there?", call("list_resources_3"), read).finish().results

    assert "studio://scene/{name}" in listed
    assert "The script of dawn." in content


def test_a_servers_question_is_a_form_and_its_file_reaches_the_thread(remote):
    asked = remote.newcomer_asks("record", call("record-3"))
    asked.click("Answer")
    assert remote.slack.wait_for_modal().submit({"take": 2}) == {}

    assert "Take 2" in asked.finish().results[0]
    (file,) = remote.slack.wait_for(lambda: asked.thread.files, about=asked.thread)
    assert file.content == b"RIFF"


def test_a_prompt_becomes_the_persons_request(remote):
    slack, channel = remote.slack, remote.slack.add_channel("cutting-room")
    remote.model.reset()
    remote.model.will(say("Keep it."))
    found = slack.command("/collmbo", "prompts studio", channel=channel).wait_for_reply()
    Card(found, slack.user).click("Start")
    assert slack.wait_for_modal().submit({"scene": "dawn"}) == {}

    posted = slack.conversation(channel).wait_for_message()
    assert slack.conversation(channel, posted.ts).wait_for_answer() == "Keep it."
    assert "Review the scene dawn." in remote.model.requests[0].messages[-1].text
