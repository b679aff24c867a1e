"""Rounds with nothing between the model and Strands: no check, no guard, no store. Each line of input is a job.

The wire cannot tell a call from the model requests around it, so those are made just as the bot makes them.
"""

import gc
import json
import os
import sys

from strands.tools.mcp import MCPClient

from collmbo_bot.core.messages import Prompt, ToolMessage, UserMessage
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.llm.client import LiteLlmModel
from collmbo_bot.settings import load_settings


def ask(model, prompt):
    answer = model.complete(prompt)
    while True:
        try:
            next(answer)
        except StopIteration as end:
            return end.value.message


model = LiteLlmModel(load_settings(), Secrets())
with MCPClient(url=os.environ["MCP_SERVER_URL"]) as server:
    tools = [ToolSpec(t.tool_name, "", t.tool_spec["inputSchema"]["json"]) for t in server.list_tools_sync()]
    gc.freeze()
    for text in sys.stdin:
        messages = [UserMessage(text.strip())]
        while (reply := ask(model, Prompt("", messages, tools))).requests:
            (call,) = reply.requests
            result = server.call_tool_sync(call.id, call.name, json.loads(call.arguments))
            messages += [reply, ToolMessage(call.id, result["content"][0]["text"])]
        print(reply.text, flush=True)
