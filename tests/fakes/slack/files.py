"""The Web API methods that share files."""

from tests.fakes.slack.access import Refused, required
from tests.fakes.slack.chat import destination
from tests.fakes.slack.messages import File, Message


def get_upload_url(slack, args):
    slack.workspace.need("files:write")
    file = File(slack.workspace.new_id("F"), required(args, "filename"), int(required(args, "length")))
    if file.length == 0:
        raise Refused("missing_argument", "length must be more than 0")
    slack.workspace.files[file.id] = file
    return {"file_id": file.id, "upload_url": f"{slack.base_url}/upload/{file.id}"}


def complete_upload(slack, args):
    slack.workspace.need("files:write")
    entries = required(args, "files")
    files = [slack.workspace.files.get(entry["id"]) for entry in entries]
    if any(file is None or file.content is None or file.completed for file in files):
        raise Refused("file_not_found")
    if args.get("channel_id"):
        channel, thread_ts = destination(slack, args["channel_id"], args)
        if not channel.member:
            raise Refused("not_in_channel")
    for file, entry in zip(files, entries, strict=True):
        file.title, file.completed = entry.get("title") or file.name, True
    if args.get("channel_id"):
        comment, extras = args.get("initial_comment") or "", {"subtype": "file_share"}
        slack.workspace.add(
            Message(slack, channel, slack.bot, thread_ts, comment, extras=extras, files=files)
        )
    return {"files": [file.wire() for file in files]}


METHODS = {
    "files.getUploadURLExternal": get_upload_url,
    "files.completeUploadExternal": complete_upload,
}
