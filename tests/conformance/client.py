"""The client that the conformance suite runs: it uses all that a server offers, through our toolbox."""

import json
import os
import re
import sys

from tests.tools.hosting import Host, Person

SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}


def planned_calls(tools):
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "toolCalls" in context:
        return [(tools[call["name"]], call["arguments"]) for call in context["toolCalls"]]
    return [(tool, sample_arguments(tool.spec.schema)) for tool in tools.values()]


def sample_arguments(schema):
    properties = schema.get("properties", {})
    return {name: SAMPLES.get(properties[name].get("type")) for name in schema.get("required", ())}


def main(url):
    with Host(suite={"url": url}) as host:
        [status] = host.ready().statuses(0)
        for tool, arguments in planned_calls({tool.name: tool for tool in status.tools}):
            print(tool.name, host.send(tool, arguments, Person()))
        for prompt in host.prompts():
            print(prompt.name, host.expand(prompt, {field.name: "text" for field in prompt.form.fields}))
        if host.catalogue().find("list_resources"):
            for uri in re.findall(r"^- (\S+)", host.call("list_resources").text, re.MULTILINE):
                print(uri, host.call("read_resource", server="suite", uri=uri))


if __name__ == "__main__":
    main(sys.argv[-1])
