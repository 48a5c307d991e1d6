"""Which text of a Word or OpenDocument file counts."""

import pytest

from office_files import docx, opendocument, paragraph, run
from reading import read, records
from tallyvec import InputError

BOX = f"<w:txbxContent>{paragraph(run('boxed'))}</w:txbxContent>"
DELETED_END = "<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>"
WORD_BODIES = {
    "runs within a word": (paragraph(run("mil"), run("ler", "<w:b/>")), ["miller"]),
    "breaks": (
        paragraph("<w:r><w:t>a</w:t><w:tab/><w:t>b</w:t><w:br/><w:t>c</w:t><w:noBreakHyphen/><w:t>d</w:t></w:r>"),
        ["a b c-d"],
    ),
    "table": (f"<w:tbl><w:tr>{f'<w:tc>{paragraph(run(1))}</w:tc>' * 2}</w:tr></w:tbl>", ["1", "1"]),
    "text box": (
        paragraph(
            run("a "),
            f"<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>",
            run("b"),
        ),
        ["boxed", "a b"],
    ),
    "tracked changes": (
        paragraph(
            f"<w:ins>{run('new')}</w:ins><w:del><w:r><w:tab/></w:r></w:del><w:moveFrom>{run('x')}</w:moveFrom>",
            run("er"),
        ),
        ["newer"],
    ),
    "deleted end": (
        paragraph(DELETED_END, run("a ")) + paragraph(run("b")) + paragraph(DELETED_END, run("c")),
        ["a b", "c"],
    ),
    "field": (paragraph("<w:r><w:instrText>ADDIN ZOTERO</w:instrText></w:r>", run("Lee")), ["Lee"]),
    "hidden": (paragraph(run("a", "<w:vanish/>"), run("b"), run("c", '<w:vanish w:val="0"/>')), ["bc"]),
    "ruby": (
        paragraph(f"<w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>"),
        ["漢"],
    ),
}


@pytest.mark.parametrize("case", WORD_BODIES)
def test_a_word_file_gives_the_text_that_it_shows(case):
    body, expected = WORD_BODIES[case]
    assert read("a.docx", docx(body)) == expected


def test_an_opendocument_text_does_too():
    body = (
        "<text:tracked-changes><text:deletion><text:p>old</text:p></text:deletion></text:tracked-changes>"
        "<text:h>A<text:s/>title</text:h><text:p/>"
        "<text:p>mil<text:span>ler</text:span><text:note><text:note-citation>1</text:note-citation><text:p>no</text:p>"
        "</text:note><text:tab/>a<office:annotation><text:p>no</text:p></office:annotation><text:line-break/>b"
        "<draw:frame><draw:text-box><text:p>boxed</text:p></draw:text-box></draw:frame></text:p>"
        "<table:table><table:table-cell><text:p>cell</text:p></table:table-cell></table:table>"
    )
    assert records("a.odt", opendocument("text", body)) == [
        ("A title", 1),
        ("boxed", 2),
        ("miller a b", 3),
        ("cell", 4),
    ]


def test_a_paragraph_is_a_record_with_a_limit():
    with pytest.raises(InputError, match=r"a\.docx, paragraph 2: .*max_record_size"):
        read("a.docx", docx(paragraph(run("a")), paragraph(run("word ") * 400)), max_record_size="1KB")


def test_text_that_word_has_yet_to_convert_is_not_lost_silently():
    with pytest.raises(InputError, match=r"a\.docx .*save it again"):
        read("a.docx", docx("<w:altChunk/>"))
