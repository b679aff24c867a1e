"""A round with nothing between LiteLLM and Strands: no stream, no check, no store. Each argument is a job."""

import json
import os
import sys

import litellm
from strands.tools.mcp import MCPClient

with MCPClient(url=os.environ["MCP_SERVER_URL"]) as server:
    tools = [
        {
            "type": "function",
            "function": {"name": tool.tool_name, "parameters": tool.tool_spec["inputSchema"]["json"]},
        }
        for tool in server.list_tools_sync()
    ]
    for text in sys.argv[1:]:
        messages = [{"role": "user", "content": text}]
        while (
            reply := litellm.completion(os.environ["LLM_MODEL"], messages, tools=tools).choices[0].message
        ).tool_calls:
            call = reply.tool_calls[0]
            result = server.call_tool_sync(call.id, call.function.name, json.loads(call.function.arguments))
            messages += [
                {"role": "assistant", "tool_calls": [call.model_dump()]},
                {"role": "tool", "tool_call_id": call.id, "content": result["content"][0]["text"]},
            ]
        print(reply.content)
