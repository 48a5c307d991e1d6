"""Small PDFs and EPUBs, written from their specifications."""

import io
import zipfile
from urllib.parse import quote

CONTAINER = (
    '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
    '<rootfiles><rootfile full-path="book/content.opf"/></rootfiles></container>'
)


def pdf(*pages, trailer=""):
    """Return a PDF of pages, which are strings of lines, in a font that maps a code to each of their characters."""
    codes = {character: code for code, character in enumerate(sorted(set("".join(pages)) - {"\n", " "}), 33)}
    codes[" "] = 32
    pairs = "".join(f"<{code:02x}> <{character.encode('utf-16-be').hex()}>\n" for character, code in codes.items())

    def stream(text):
        return f"<</Length {len(text)}>>\nstream\n{text}\nendstream"

    kids = " ".join(f"{5 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 4 0 R>>",
        stream(f"begincmap\n{len(codes)} beginbfchar\n{pairs}endbfchar\nendcmap"),
    ]
    for page in pages:
        lines = "".join(f"<{bytes(map(codes.get, line)).hex()}> Tj T*\n" for line in page.splitlines())
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R>>")
        objects.append(stream(f"BT /F 10 Tf 14 TL 50 750 Td\n{lines}ET"))
    text = "%PDF-1.4\n"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + end).encode()


def epub(chapters, nav=None, guide="", items="", files=None):
    """Return an EPUB whose spine has these bodies, by their paths. `files` adds files, or removes them with None."""
    items += "".join(
        f'<item id="c{at}" href="{quote(path)}" properties="{"nav" if path == nav else ""}"/>'
        for at, path in enumerate(chapters)
    )
    spine = "".join(f'<itemref idref="c{at}"/>' for at in range(len(chapters)))
    contents = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        "book/content.opf": '<package xmlns="http://www.idpf.org/2007/opf">'
        f"<manifest>{items}</manifest><spine>{spine}</spine><guide>{guide}</guide></package>",
    }
    for path, body in sorted(chapters.items()):
        contents[f"book/{path}"] = f'<?xml version="1.0"?><html><head><title/></head><body>{body}</body></html>'
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as package:
        for path, content in (contents | (files or {})).items():
            if content is not None:
                package.writestr(path, content, zipfile.ZIP_STORED if path == "mimetype" else None)
    return packed.getvalue()
