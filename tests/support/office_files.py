"""Building small Word files, OpenDocument files and workbooks in memory."""

import datetime
import io
import zipfile
from xml.sax.saxutils import escape

from archives import zipped

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*content):
    return f"<w:p>{''.join(content)}</w:p>"


def docx(*body, prologue="", method=zipfile.ZIP_DEFLATED):
    namespaces = f'xmlns:w="{WORD}" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    document = f"{prologue}<w:document {namespaces}><w:body>{''.join(body)}</w:body></w:document>"
    return zipped([("[Content_Types].xml", "<Types/>"), ("word/document.xml", document)], method)


def opendocument(kind, body, manifest="<manifest/>"):
    names = {"office": "office", "text": "text", "table": "table", "draw": "drawing"}
    namespaces = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in names.items()
    )
    content = f"<office:document-content {namespaces}><office:body>{body}</office:body></office:document-content>"
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return zipped([("mimetype", media_type), ("content.xml", content), ("META-INF/manifest.xml", manifest)])


def workbook(suffix, sheets, merged=None):
    """Return a workbook of rows by the sheet's name. `merged` gives the heights of cells, by row and column from 0."""
    return {"xlsx": _xlsx, "xls": _xls, "ods": _ods}[suffix](sheets, merged or {})


def saved(book):
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def _xlsx(sheets, merged):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for (top, left), height in merged.items():
            sheet.merge_cells(start_row=top + 1, end_row=top + height, start_column=left + 1, end_column=left + 1)
    return saved(book)


def _xls(sheets, merged):
    import xlwt

    book = xlwt.Workbook()
    dates = xlwt.easyxf(num_format_str="DD/MM/YY")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for top, row in enumerate(rows):
            for left, cell in enumerate(row):
                style = dates if isinstance(cell, datetime.date) else xlwt.Style.default_style
                if (top, left) in merged:
                    sheet.write_merge(top, top + merged[top, left] - 1, left, left, cell, style)
                elif cell is not None:
                    sheet.write(top, left, cell, style)
    return saved(book)


def _ods(sheets, merged):
    def cell(value, height):
        if value is None:
            return "<table:table-cell/>"
        attributes, shown = f'table:number-rows-spanned="{height}"', "###"
        if isinstance(value, str):
            shown = escape(value)
        elif isinstance(value, datetime.date):
            attributes += f' office:date-value="{value.isoformat()}"'
        else:
            attributes += f' office:value="{value}"'
        return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"

    rest = '<table:table-cell table:number-columns-repeated="16000"/>'  # LibreOffice writes out the whole grid so
    body = ""
    for name, rows in sheets.items():
        body += f'<table:table table:name="{name}">'
        for top, row in enumerate(rows):
            cells = "".join(cell(value, merged.get((top, left), 1)) for left, value in enumerate(row))
            body += f"<table:table-row>{cells}{rest}</table:table-row>"
        body += f'<table:table-row table:number-rows-repeated="1048000">{rest}</table:table-row></table:table>'
    return opendocument("spreadsheet", body)
