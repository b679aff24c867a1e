"""Word, PowerPoint and OpenDocument files, with only the parts that a reader needs."""

from tests.files import samples

OFFICE = "http://schemas.openxmlformats.org"
LINK = f"{OFFICE}/officeDocument/2006/relationships"
WORD = (
    f'xmlns:w="{OFFICE}/wordprocessingml/2006/main" xmlns:r="{LINK}" xmlns:v="urn:schemas-microsoft-com:vml"'
)
SLIDES = (
    f'xmlns:p="{OFFICE}/presentationml/2006/main" xmlns:a="{OFFICE}/drawingml/2006/main" xmlns:r="{LINK}"'
)
OPEN = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "table", "manifest")
)


def links(kind, *targets):
    each = (f'<Relationship Id="r{n}" Type="{LINK}/{kind}" Target="{to}"/>' for n, to in enumerate(targets))
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{"".join(each)}</Relationships>'


def word(body, parts=None):
    document = f"<w:document {WORD}><w:body>{body}</w:body></w:document>"
    start = {"_rels/.rels": links("officeDocument", "word/document.xml"), "word/document.xml": document}
    return samples.package(start | (parts or {}))


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def slides(*texts):
    names = [f"slides/slide{n}.xml" for n in range(len(texts))]
    listing = "".join(f'<p:sldId id="{256 + n}" r:id="r{n}"/>' for n in range(len(texts)))
    shape = "<p:sp><p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp>"
    slide = f"<p:sld {SLIDES}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
    return samples.package(
        {
            "_rels/.rels": links("officeDocument", "ppt/presentation.xml"),
            "ppt/presentation.xml": f"<p:presentation {SLIDES}><p:sldIdLst>{listing}</p:sldIdLst></p:presentation>",
            "ppt/_rels/presentation.xml.rels": links("slide", *names),
            **{f"ppt/{name}": slide.format(text) for name, text in zip(names, texts, strict=True)},
        }
    )


def open_document(kind, body, manifest=""):
    inner = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return samples.package(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": f"<manifest:manifest {OPEN}>{manifest}</manifest:manifest>",
            "content.xml": f"<office:document-content {OPEN}>{inner}</office:document-content>",
        }
    )
