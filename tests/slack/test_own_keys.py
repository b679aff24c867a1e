"""A person's own key does not reach the model, even if they paste or attach it."""

import json

from collmbo_bot.oauth.credentials import Credential
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, say
from tests.fakes.slack import FakeSlack

KEY = "pk_7Hq2LmZ9xW4vB8nR"


def test_an_own_key_is_masked_in_its_owners_words_and_files_but_blanks_out_nobody_elses(start_bot):
    with FakeSlack() as slack, FakeModel("openai") as model, McpServer() as server:
        servers = {"own": {"url": server.url, "headers": {"X-Key": "${user:KEY}"}}}
        model.respond_with(lambda _: say("Noted."))
        bot = start_bot(slack, model, servers=servers)
        manager = bot.app.credential_manager
        (identity,) = manager.configs
        manager.store().put(slack.user.id, identity, Credential(values={"KEY": KEY}).packed())

        slack.mention(f"My key is {KEY}", files={"my.txt": f"key: {KEY}".encode()}).wait_for_answer()
        seen = json.dumps(model.requests[-1].body)
        assert (KEY in seen, seen.count("[secret]")) == (False, 2)

        slack.mention(f"Look up {KEY}", user=bot.bob).wait_for_answer()
        assert KEY in model.requests[-1].text

        # A follow-up's request goes out while this slow Slack is still reading the thread.
        thread = slack.mention("Hello.", user=bot.alice)
        thread.wait_for_answer()
        bot.wait_until_idle()
        before, slack.delay = len(model.requests), 0.5
        thread.reply(f"My key is {KEY}", mention=True)
        thread.wait_for_answer()
        assert [KEY in request.text for request in model.requests[before:]] == [False]
