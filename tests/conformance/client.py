"""The client that the conformance suite runs: it signs in if asked to, and uses all that a server offers."""

import json
import os
import re
import sys
from tempfile import TemporaryDirectory

import httpx2

from collmbo_bot.core.tools import LIST_RESOURCES, READ_RESOURCE
from tests.harness.sign_ins import SignInApp

SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}
# The client ID that the suite expects of a client with a metadata document.
DOCUMENT = "https://conformance-test.local/client-metadata.json"
PERSON = "U1"
# Far more than the suite allows, so that it is our code that stops asking.
PATIENCE = 10


def planned_calls(tools, context):
    if "toolCalls" in context:
        return [(tools[call["name"]], call["arguments"]) for call in context["toolCalls"]]
    return [(tool, sample_arguments(tool.spec.schema)) for tool in tools.values()]


def sample_arguments(schema):
    properties = schema.get("properties", {})
    return {name: SAMPLES.get(properties[name].get("type")) for name in schema.get("required", ())}


def use_everything(bot, context):
    """Whether the server wants a sign-in first."""
    toolbox, catalogue = bot.toolbox, bot.toolbox.catalogue(PERSON)
    if "connect-0" in bot.offered(PERSON):
        return bot.call(PERSON, "connect-0").sign_in
    served = catalogue.tools_of(bot.servers[0].server)
    tools = {tool.name: tool for tool in served if tool.name not in (LIST_RESOURCES, READ_RESOURCE)}
    for tool, arguments in planned_calls(tools, context):
        print(tool.name, result := bot.call(PERSON, tool.spec.name, **arguments))
        if result.sign_in:
            return True
    for prompt in toolbox.prompts(PERSON):
        print(
            prompt.name, toolbox.expand(prompt, {field.name: "text" for field in prompt.form.fields}, PERSON)
        )
    if catalogue.find("list_resources_0"):
        for uri in re.findall(r"^- (\S+)", bot.call(PERSON, "list_resources_0").text, re.MULTILINE):
            print(uri, bot.call(PERSON, "read_resource_0", uri=uri))
    return False


def main(url):
    context, entry = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")), {"url": url}
    if "client_id" in context:
        entry["oauth"] = {"clientId": context["client_id"], "clientSecret": context.get("client_secret")}
        if "client-credentials" in os.environ["MCP_CONFORMANCE_SCENARIO"]:
            entry["oauth"]["grantType"] = "client_credentials"
    elif os.environ["MCP_CONFORMANCE_SCENARIO"].endswith("cimd"):
        entry["oauth"] = {"clientMetadataUrl": DOCUMENT}
    with TemporaryDirectory() as folder, SignInApp(f"sqlite:///{folder}/bot.db", {"suite": entry}) as bot:
        for _ in range(PATIENCE):
            if not use_everything(bot, context):
                break
            # The browser: the suite's sign-in page consents at once.
            bot.accounts.finish(PERSON, httpx2.get(bot.begin(PERSON).url).headers["location"])


if __name__ == "__main__":
    main(sys.argv[-1])
