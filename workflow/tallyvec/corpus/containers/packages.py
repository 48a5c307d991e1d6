"""A package is a zip that is one document, such as a Word file or an EPUB. It is not unpacked as an archive is."""

import re

from tallyvec.urls import without_query_hash

_MEMBER = rb"PK\x03\x04.{26}"  # a member's header, which its name follows
_OFFICE_START = rb"(?=%b(?:\[Content_Types]\.xml|_rels/|docProps/|customXml/|(?:word|xl)/[\w/]+\.xml))" % _MEMBER


def _office_open_xml(folder: bytes) -> re.Pattern[bytes]:
    """Match by the first of the programs' folders, since a document may embed one of another kind."""
    return re.compile(rb"%b(?>.*?%b(?=word/|xl/|ppt/))%b/" % (_OFFICE_START, _MEMBER, folder), re.DOTALL)


def _with_media_type(media_type: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"%bmimetype.{0,64}?application/%b" % (_MEMBER, re.escape(media_type)), re.DOTALL)


# Both tables are by the name of the format.
PACKAGE_SIGNATURES = {
    "docx": _office_open_xml(b"word"),
    "xlsx": _office_open_xml(b"xl"),
    "odt": _with_media_type(b"vnd.oasis.opendocument.text"),
    "ods": _with_media_type(b"vnd.oasis.opendocument.spreadsheet"),
    "epub": _with_media_type(b"epub+zip"),
}
PACKAGE_SUFFIXES = {
    "docx": ("docx", "docm"),
    "xlsx": ("xlsx", "xlsm"),
    "odt": ("odt",),
    "ods": ("ods",),
    "epub": ("epub",),
}
ANY_PACKAGE_SUFFIX = tuple(suffix for suffixes in PACKAGE_SUFFIXES.values() for suffix in suffixes)
_PACKAGE_NAME = re.compile(rf"\.({'|'.join(ANY_PACKAGE_SUFFIX)})(\.(gz|gzip|bz2|xz|zstd?))?$", re.IGNORECASE)


def is_package(name: str, head: bytes) -> bool:
    """Tell from its name or its first bytes whether a zip is a document."""
    is_named = _PACKAGE_NAME.search(without_query_hash(name)) is not None
    return is_named or any(signature.match(head) for signature in PACKAGE_SIGNATURES.values())
