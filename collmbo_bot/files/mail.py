"""Reads an e-mail (.eml): its headers, its text, and each attachment as a file of its own kind."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from email import message_from_bytes, policy
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, MIMEPart

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits, plain_text
from collmbo_bot.locales.phrases import phrase

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_LISTED_OMISSIONS = 10
_SCANS = phrase("I did not look at its scanned pages. Attach it as a file of its own.")


def read(content: bytes, encodings: Sequence[str], read_file: Callable[[bytes], FileContent]) -> FileContent:
    """Return the whole e-mail as one text. `read_file` reads an attachment."""
    message = message_from_bytes(content.removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
    parts = list(_parts(message, encodings, read_file))
    pictures = [picture for part in parts for picture in part.pictures]
    shown = tuple(limits.first_pictures(pictures))
    omissions = [omission for part in parts for omission in part.omissions]
    if len(omissions) > _LISTED_OMISSIONS:
        omissions[_LISTED_OMISSIONS:] = [phrase("More of its attachments were not read whole.")]
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        omissions.append(phrase("It breaks off, so its last part is incomplete."))
    if unseen := len(pictures) - len(shown):
        omissions.append(limits.unseen_pictures(unseen))
    return FileContent(
        "\n\n".join(part.text.strip() for part in parts if part.text),
        pictures=shown,
        omissions=tuple(omissions),
        encoding=next((part.encoding for part in parts if part.encoding), ""),
    )


def _parts(
    part: MIMEPart, encodings: Sequence[str], read_file: Callable[[bytes], FileContent]
) -> Iterator[FileContent]:
    """Yield a message's headers, texts and attachments in order, and those of the messages that it forwards."""
    if isinstance(part, EmailMessage) and (headers := _headers(part)):
        yield FileContent(headers)
    if part.is_multipart():
        inner: list[MIMEPart] = list(part.get_payload())  # type: ignore[arg-type]
        if part.get_content_subtype() == "alternative":
            # They say the same, and the last is the fullest. An invitation's calendar entry says something else.
            bodies = [each for each in inner if each.get_content_type() != "text/calendar"]
            inner = [each for each in inner if each not in bodies[:-1]]
        for each in inner:
            yield from _parts(each, encodings, read_file)
    elif part.get_content_type() not in _SIGNATURES:
        data = part.get_payload(decode=True)
        assert isinstance(data, bytes)
        name = limits.listed([part.get_filename() or part.get_content_type()])
        try:
            if part.get_content_maintype() == "text" and not part.get_filename():
                yield _body(part, data, encodings)
            else:
                yield _attachment(name, read_file(data))
        except Unreadable as error:
            yield _attachment(name, FileContent(omissions=(str(error),)))


def _headers(message: EmailMessage) -> str:
    return "\n".join(f"{name}: {value}" for name in _HEADERS for value in message.get_all(name, []))


def _body(part: MIMEPart, data: bytes, encodings: Sequence[str]) -> FileContent:
    body = plain_text.read_declared(data, part.get_content_charset(), encodings)
    if part.get_content_subtype() != "html":
        return body
    from collmbo_bot.files.webpage import as_markdown

    return replace(body, text=as_markdown(body.text))


def _attachment(name: str, file: FileContent) -> FileContent:
    """Put a file under its name, with its picture among the e-mail's."""
    pictures = (file.media,) if file.media and not file.pages else file.pictures
    unseen_scans = file.pages and file.media and (not file.text or limits.SCAN_LABEL in file.text)
    return FileContent(
        "\n".join(filter(None, [f"[Attachment: {name}]", file.note, file.text])),
        pictures=tuple(replace(each, name=f"{name} {each.name}".strip()) for each in pictures),
        omissions=tuple(
            phrase("{clause} (attachment: {name})", clause=omission, name=name)
            for omission in (*file.omissions, *([_SCANS] if unseen_scans else []))
        ),
        encoding=file.encoding,
    )
