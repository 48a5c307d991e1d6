"""These functions refuse what a failed download leaves in a file's place: a Git LFS pointer or an error page."""

import codecs
import json
import re
from http import HTTPStatus

from tallyvec.errors import InputError

_LFS_POINTER = re.compile(
    rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*"
)
_PAGE_BYTES = 4096  # enough to recognise a page
_PROLOGUE = r"(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*+-->\s*)*+"
_HTML = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body|title|h1)[\s>]", re.IGNORECASE | re.DOTALL)
_XML_ERROR = re.compile(_PROLOGUE + r"<Error[\s>].*?<Code>(?P<code>[^<]*)", re.DOTALL)
_TITLE = re.compile(r"<(?:title|h1)[^>]*>([^<]*)", re.IGNORECASE)
_MARKUP_NAME = re.compile(r"\.(x?html?|xml)(\.\w+)?$", re.IGNORECASE)

_PHRASES = [status.phrase for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST]
_LONG_PHRASES = [phrase for phrase in _PHRASES if " " in phrase]  # "Gone" or "Conflict" alone may be a word list
_STATUS_LINE = re.compile(
    rf"(http\S* )?(error:? )?[45]\d\d\W+(page )?({'|'.join(map(re.escape, _PHRASES))})\b.{{0,200}}"
    rf"|(\w+ )?({'|'.join(map(re.escape, _LONG_PHRASES))})\.?"
    r"|error( code)?:? \d{3,4}|forbidden|unauthorized|access denied\.?|invalid username or password\.",
    re.IGNORECASE,
)
_JSON_ERROR_KEYS = {"error", "errors", "message", "detail"}
_JSON_OTHER_KEYS = {
    *("code", "status", "statuscode", "success", "title", "type", "reason", "description"),
    *("documentation_url", "error_description", "path", "timestamp", "requestid", "request_id"),
}


def refuse_lfs_pointer(name: str, head: bytes) -> None:
    if _LFS_POINTER.fullmatch(head):
        raise InputError(
            f"{name} is a Git LFS pointer, not the file that it stands for. "
            "Run `git lfs pull` in its repository, or download the file itself."
        )


def refuse_error_page(name: str, head: bytes) -> None:
    """Raise InputError for a web page or a server's error. Call it only for files that should not be HTML."""
    start = head[:_PAGE_BYTES].removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
    if page := _describe_page(name, start):
        raise InputError(
            f"{name} is {page}, saved in the file's place. "
            "Check the address and your access to it, then download the file again."
        )


def _describe_page(name: str, start: str) -> str | None:
    if error := _XML_ERROR.match(start):
        return f"a web server's error page ({_quoted(error['code'])})"
    if _STATUS_LINE.fullmatch(start) or _is_json_error(start):
        return f"a web server's error page ({_quoted(start)})"
    if not _HTML.match(start):
        return None
    title = _TITLE.search(start)
    if title and _STATUS_LINE.fullmatch(title[1].strip()):
        return f"a web server's error page (HTML, {_quoted(title[1])})"
    # A browser may have decompressed page.html.gz and kept its name.
    return None if _MARKUP_NAME.search(name) else "a web page (HTML), such as a server's error page or login page"


def _is_json_error(start: str) -> bool:
    try:
        keys = {key.lower() for key in json.loads(start)} if start.startswith("{") else set()
    except (ValueError, RecursionError):
        return False
    return bool(keys & _JSON_ERROR_KEYS) and keys <= _JSON_ERROR_KEYS | _JSON_OTHER_KEYS


def _quoted(text: str) -> str:
    return repr(" ".join(text.split())[:80])
