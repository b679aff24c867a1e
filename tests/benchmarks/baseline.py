"""The plain way to write this bot: a Strands Agent inside a Bolt listener. It has no store and no guard."""

import os
from concurrent.futures import ThreadPoolExecutor

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.http_retry import all_builtin_retry_handlers
from strands import Agent
from strands.models.litellm import LiteLLMModel
from strands.tools.mcp import MCPClient

# Bolt's default of five would make a burst queue.
WORKERS = 200

slack = WebClient(
    os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"], retry_handlers=all_builtin_retry_handlers()
)
app = App(client=slack, listener_executor=ThreadPoolExecutor(WORKERS))
seen = {}
model = LiteLLMModel(model_id=os.environ["LLM_MODEL"])
tools = [
    tool
    for url in os.environ["MCP_SERVER_URL"].split("|")
    for tool in MCPClient(url=url).start().list_tools_sync()
]


@app.event("message")
def ignore():
    pass


@app.event("app_mention")
def answer(event, client, context):
    # Under load an acknowledgement comes late, and Slack sends the event again.
    if seen.setdefault((event["channel"], event["ts"]), event) is not event:
        return
    thread, history = event.get("thread_ts"), []
    if thread:
        history = [
            {"role": "assistant" if "bot_id" in message else "user", "content": [{"text": message["text"]}]}
            for message in client.conversations_replies(channel=event["channel"], ts=thread)["messages"]
            if message["ts"] != event["ts"]
        ]
    stream = client.chat_stream(
        channel=event["channel"],
        thread_ts=thread or event["ts"],
        recipient_team_id=context.team_id,
        recipient_user_id=event["user"],
    )
    started = False

    def show(data="", **_):
        nonlocal started
        if data:
            # Any `chunks` sends at once. After the first word, the SDK's own buffer sets the pace.
            stream.append(markdown_text=data, chunks=None if started else [])
            started = True

    Agent(model, history, tools, callback_handler=show)(event["text"])
    stream.stop()


SocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start()
