"""The Web API methods that write messages."""

import copy
import time

from tests.fakes.slack import blocks, markup, shapes
from tests.fakes.slack.access import Refused, required
from tests.fakes.slack.lookups import flag
from tests.fakes.slack.messages import Message

TEXT_LIMIT = 40_000
UPDATE_BYTES = 4_000


def content(slack, args):
    """The checked text and blocks of a message."""
    text, body = args.get("text") or "", args.get("blocks") or []
    if args.get("markdown_text"):
        if text or body:
            raise Refused("markdown_text_conflict")
        if len(args["markdown_text"]) > blocks.MARKDOWN_LIMIT:
            raise Refused("msg_too_long")
        body = [{"type": "markdown", "text": args["markdown_text"]}]
    if not (text.strip() or body or args.get("attachments")):
        raise Refused("no_text")
    blocks.check_message(body)
    # Slack cuts a longer text without a word.
    return text[:TEXT_LIMIT], blocks.with_ids(copy.deepcopy(body), slack.workspace.new_id)


def _metadata(args):
    metadata = args.get("metadata")
    if metadata and not (isinstance(metadata, dict) and metadata.keys() >= {"event_type", "event_payload"}):
        raise Refused("invalid_metadata_format")
    return metadata


def destination(slack, channel_id, args):
    workspace = slack.workspace
    if channel_id in workspace.users:
        channel = workspace.dm_with(workspace.users[channel_id])
    else:
        channel = workspace.find_channel(channel_id)
    if channel.archived:
        raise Refused("is_archived")
    if not channel.member and "chat:write.public" not in slack.scopes:
        raise Refused("not_in_channel")
    if not isinstance(args.get("thread_ts") or "", str):
        raise Refused("invalid_thread_ts")
    # A reply to a message that is gone lands at the top level.
    parent = channel.messages.get(args.get("thread_ts"))
    return channel, parent and (parent.thread_ts or parent.ts)


def _draft(slack, args):
    slack.workspace.need("chat:write")
    channel, thread_ts = destination(slack, required(args, "channel"), args)
    return Message(slack, channel, slack.bot, thread_ts, metadata=_metadata(args))


def _own(slack, args, error):
    slack.workspace.need("chat:write")
    message = slack.workspace.find_channel(required(args, "channel")).messages.get(required(args, "ts"))
    if message is None:
        raise Refused("message_not_found")
    if not message.from_bot:
        raise Refused(error)
    if message.streaming and time.time() - message.created_at > slack.stream_max_age:
        message.streaming, message.expired = False, True
    return message


def _receipt(message):
    return {"channel": message.channel.id, "ts": message.ts}


def post_message(slack, args):
    message = _draft(slack, args)
    message.raw_text, message.blocks = content(slack, args)
    message.previews = any(name not in args or flag(args, name) for name in ("unfurl_links", "unfurl_media"))
    if args.get("attachments"):
        message.extras["attachments"] = args["attachments"]
    if message.thread_ts and flag(args, "reply_broadcast"):
        message.extras["subtype"] = "thread_broadcast"
    slack.workspace.add(message)
    return {**_receipt(message), "message": message.wire()}


def post_ephemeral(slack, args):
    message = _draft(slack, args)
    message.raw_text, message.blocks = content(slack, args)
    message.only_for, message.previews = slack.workspace.find_user(required(args, "user")), False
    if message.channel.user not in (None, message.only_for):
        raise Refused("user_not_in_channel")
    return {"message_ts": slack.workspace.add(message).ts}


def update(slack, args):
    message = _own(slack, args, "cant_update_message")
    if message.streaming:
        raise Refused("streaming_state_conflict")
    if len((args.get("text") or "").encode()) > UPDATE_BYTES:
        raise Refused("msg_too_long")
    before, after = (
        {each["type"] for each in markup.stored(body)} for body in (message.blocks, content(slack, args)[1])
    )
    if before == {"rich_text"} and after and "rich_text" not in after:
        raise Refused("block_mismatch")
    metadata = _metadata(args)
    replace(slack, message, args)
    message.metadata = message.metadata if metadata is None else metadata
    return {**_receipt(message), "text": message.raw_text, "message": message.wire()}


def replace(slack, message, args):
    before = message.wire()
    message.raw_text, message.blocks = content(slack, args)
    slack.workspace.edited(message, before)


def delete(slack, args):
    message = _own(slack, args, "cant_delete_message")
    if message.streaming:
        raise Refused("cant_delete_message")
    slack.workspace.remove(message)
    return _receipt(message)


def start_stream(slack, args):
    message = _draft(slack, args)
    if not slack.streaming:
        raise Refused("channel_type_not_supported")
    if message.thread_ts is None:
        raise Refused("invalid_thread_ts")
    if message.channel.kind != "im":
        for name in ("recipient_team_id", "recipient_user_id"):
            if not args.get(name):
                raise Refused(f"missing_{name}")
        slack.workspace.find_user(args["recipient_user_id"])
    if args.get("task_display_mode") not in (None, "timeline", "plan", "dense"):
        raise Refused("invalid_arguments", "unknown task_display_mode")
    message.streaming = message.streamed = True
    message.previews = False
    _extend(slack, message, args)
    slack.workspace.add(message)
    return _receipt(message)


def append_stream(slack, args):
    message = _stream(slack, args)
    if not (args.get("markdown_text") or args.get("chunks")):
        raise Refused("no_text")
    _extend(slack, message, args)
    message.note_change()
    return _receipt(message)


def stop_stream(slack, args):
    message, metadata = _stream(slack, args), _metadata(args)
    closing = args.get("blocks") or []
    blocks.check_message(closing)
    before = message.wire()
    _extend(slack, message, args)
    message.blocks += blocks.with_ids(copy.deepcopy(closing), slack.workspace.new_id)
    message.streaming, message.metadata = False, metadata or message.metadata
    if message.thread_ts in message.channel.sessions:
        message.channel.sessions[message.thread_ts] = args.get("session_status", "active")
    message.note_change()
    return {**_receipt(message), "message": slack.workspace.announce_change(message, before)}


def _stream(slack, args):
    message = _own(slack, args, "message_not_owned_by_app")
    if not message.streaming:
        raise Refused("message_not_in_streaming_state")
    return message


def _extend(slack, message, args):
    modes = [mode for mode in ("markdown_text", "chunks") if args.get(mode)]
    if not modes:
        return
    if len(modes) > 1:
        raise Refused("cannot_provide_both_markdown_text_and_chunks")
    if message.stream_mode not in (None, modes[0]):
        raise Refused("streaming_mode_mismatch")
    chunks = args.get("chunks") or [{"type": "markdown_text", "text": args["markdown_text"]}]
    shapes.check(shapes.array(blocks.CHUNK), chunks, "/chunks", "invalid_chunks")
    body = list(message.blocks)
    for chunk in chunks:
        _apply(slack, body, chunk)
    if blocks.too_long(body):
        raise Refused("msg_too_long")
    message.blocks, message.stream_mode = body, modes[0]


def _apply(slack, body, chunk):
    if chunk["type"] == "markdown_text" and chunk["text"]:
        earlier = body.pop()["text"] if body and body[-1]["type"] == "markdown" else ""
        body.append({"type": "markdown", "text": earlier + chunk["text"]})
    elif chunk["type"] == "blocks":
        body += blocks.with_ids(copy.deepcopy(chunk["blocks"]), slack.workspace.new_id)
    elif chunk["type"] == "task_update":
        card = {
            "type": "task_card",
            "task_id": chunk["id"],
            "title": chunk["title"],
            "status": chunk["status"],
        }
        for name in ("details", "output"):
            if chunk.get(name):
                card[name] = markup.rich_text([{"type": "text", "text": chunk[name]}])
        place = next((i for i, block in enumerate(body) if block.get("task_id") == chunk["id"]), None)
        if place is None:
            body.append(card)
        else:
            body[place] = body[place] | card


def set_status(slack, args):
    slack.workspace.need("chat:write")
    channel = slack.workspace.find_channel(required(args, "channel_id"))
    if required(args, "thread_ts") not in channel.messages:
        raise Refused("invalid_thread_ts")
    if "loading_messages" in args:
        lines = shapes.array(shapes.string(50), 10)
        shapes.check(lines, args["loading_messages"], "/loading_messages", "invalid_arguments")
    channel.statuses[args["thread_ts"]] = args["status"], time.monotonic()


METHODS = {
    "assistant.threads.setStatus": set_status,
    "chat.postMessage": post_message,
    "chat.postEphemeral": post_ephemeral,
    "chat.update": update,
    "chat.delete": delete,
    "chat.startStream": start_stream,
    "chat.appendStream": append_stream,
    "chat.stopStream": stop_stream,
}
