"""The files of a Slack message: what the message itself shows of each, and which are left to download."""

from collections.abc import Iterator

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.inbound.markup import quoted
from collmbo_bot.slack.views.blocks import escape

# Slack keeps these documents itself, and hands them out as HTML.
_HTML_KINDS = {"quip", "canvas", "docs", "email", "application/vnd.slack-docs"}
_GONE = {"tombstone": "[a deleted file]", "hidden_by_limit": "[a file that the workspace's plan hides]"}
_PARTIAL = "[Only the start is shown here.]"


def described_files(wire: Json) -> list[str]:
    """Return each file of a message or an attachment as markup."""
    return [_described(file) for file in _own_files(wire)]


def shared_files(wire: Json) -> list[Json]:
    """Return what `Downloads` needs of a message's files, forwarded ones too, as JSON that a turn can store."""
    return [
        _download(file) for file in _all_files(wire) if file.get("mode") not in _GONE and not _shown(file)
    ]


def _own_files(wire: Json) -> list[Json]:
    return wire.get("files") or ([wire["file"]] if isinstance(wire.get("file"), dict) else [])


def _all_files(wire: Json) -> Iterator[Json]:
    for part in (wire, *(wire.get("attachments") or ())):
        for file in _own_files(part):
            yield file
            # Those of an e-mail.
            for each in file.get("attachments") or ():
                if url := each.get("url"):
                    yield {
                        "id": url,
                        "name": each.get("filename"),
                        "size": each.get("size"),
                        "url_private": url,
                    }


def _kinds(file: Json) -> set[str | None]:
    return {file.get("mode"), file.get("filetype"), file.get("mimetype")}


def _transcript(file: Json) -> Json:
    return (file.get("transcription") or {}).get("preview") or {}


def _shown(file: Json) -> bool:
    """Whether the message holds all the text that a download could give."""
    if "email" in _kinds(file):
        return bool(file.get("plain_text")) and not file.get("has_more")
    transcript = _transcript(file)
    return bool(transcript.get("content")) and not (transcript.get("has_more") and file.get("vtt"))


def _download(file: Json) -> Json:
    transcribed = (file.get("transcription") or {}).get("status") == "complete"
    as_text = file.get("list_csv_download_url") or (transcribed and file.get("vtt"))
    kept = {key: file.get(key) for key in ("id", "is_external")} | {
        "name": str(file.get("name") or file.get("title") or ""),
        "size": None if as_text else int(file.get("size") or 0),
        "url_private": str(as_text or file.get("url_private_download") or file.get("url_private") or ""),
        "edit_timestamp": file.get("edit_timestamp") or file.get("updated"),
        "html": not _HTML_KINDS.isdisjoint(_kinds(file)),
    }
    return {key: value for key, value in kept.items() if value}


def _described(file: Json) -> str:
    if gone := _GONE.get(file.get("mode", "")):
        return gone
    if "email" in _kinds(file):
        return f"[e-mail]\n{quoted(escape(_email(file)))}"
    names = dict.fromkeys(filter(None, [file.get("name"), file.get("title"), file.get("alt_txt")]))
    heading = escape(f"[attached file: {' '.join(', '.join(names).split()) or 'no name'}]")
    if not (spoken := _transcript(file).get("content")):
        return heading
    rest = f"\n{_PARTIAL}" if _transcript(file).get("has_more") else ""
    return f"{heading}\n[transcript]\n{quoted(escape(spoken))}{rest}"


def _email(file: Json) -> str:
    headers = {
        **{name: ", ".join(map(_address, file.get(name.lower()) or ())) for name in ("From", "To", "Cc")},
        "Date": (file.get("headers") or {}).get("date"),
        "Subject": file.get("subject") or file.get("title") or file.get("name"),
        "Attachments": ", ".join(each.get("filename") or "a file" for each in file.get("attachments") or ()),
    }
    lines = [f"{name}: {' '.join(value.split())}" for name, value in headers.items() if value]
    body = file.get("plain_text") or file.get("preview_plain_text") or ""
    return "\n".join([*lines, "", body, *([] if _shown(file) else [_PARTIAL])])


def _address(party: Json) -> str:
    name, address = party.get("name"), party.get("address")
    return f"{name} <{address}>" if name and address else address or party.get("original") or name or ""
