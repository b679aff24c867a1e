"""The Web API methods that share files, and the servers that hand them out."""

import mimetypes

from aiohttp import web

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
        file.url = f"{slack.base_url}/files-pri/{file.id}"
    if args.get("channel_id"):
        comment, extras = args.get("initial_comment") or "", {"subtype": "file_share"}
        slack.workspace.add(
            Message(slack, channel, slack.bot, thread_ts, comment, extras=extras, files=files)
        )
    return {"files": [file.wire() for file in files]}


def delete(slack, args):
    slack.workspace.need("files:write")
    file = slack.workspace.files.get(required(args, "file"))
    if file is None:
        raise Refused("file_not_found")
    del slack.workspace.files[file.id]
    # The message that shared it stays.
    file.extras = {"mode": "tombstone"}


def signed_origin(slack):
    """What stands for slack-files.com: the same server, under another name."""
    return f"http://localhost:{slack.port}"


def download(slack, request):
    """Answer a request for a file's `url_private`, its `url_private_download`, or the signed address."""
    file, token = slack.workspace.files[request.match_info["file"]], request.headers.get("Authorization")
    kind = file.content_type or mimetypes.guess_type(file.name)[0]
    if request.match_info.get("way") == "signed":
        assert token is None, "The token was sent to slack-files.com."
    elif token != f"Bearer {slack.bot_token}" or "files:read" not in slack.scopes:
        return web.Response(text="<!DOCTYPE html><title>Sign in | Slack</title>", content_type="text/html")
    elif file.redirect:
        return web.Response(status=302, headers={"Location": file.redirect})
    elif kind == "application/pdf" and "way" not in request.match_info:
        return web.Response(
            status=302, headers={"Location": f"{signed_origin(slack)}/files-pri/{file.id}/signed"}
        )
    return web.Response(body=file.content, content_type=kind)


METHODS = {
    "files.delete": delete,
    "files.getUploadURLExternal": get_upload_url,
    "files.completeUploadExternal": complete_upload,
}
