"""This module reads an EPUB. A document is a chapter.

The spine lists the book's files in reading order. A chapter starts with each file, and wherever the table of contents
points within one.
"""

import posixpath
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import is_blank
from tallyvec.corpus.formats.batches import Batch
from tallyvec.corpus.formats.context import RECORD_COPIES, ReadContext, too_large
from tallyvec.corpus.formats.gutenberg_licence import LicenceFilter, is_gutenberg
from tallyvec.corpus.formats.web.html import page_text
from tallyvec.corpus.formats.whole_files import checked_parts, package_format, read_part, require_memory, whole_file
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END

_CONTAINER = "META-INF/container.xml"
_ENCRYPTION = "META-INF/encryption.xml"
_NCX = "application/x-dtbncx+xml"  # EPUB 2's table of contents
# In EPUB 3's navigation document or an NCX. Both are parsed as HTML, which forgives more and puts names in lower case.
_LINKS_IN_CONTENTS = "//nav[@*[name() = 'epub:type'] = 'toc']//a/@href | //navmap//content/@src"
_TREE_COPIES = 30  # the memory of lxml's tree, relative to markup that is mostly tags


def read_epub(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    from lxml import etree

    with whole_file(stream, "an EPUB", errors=(etree.LxmlError, KeyError)) as file, zipfile.ZipFile(file) as package:
        licence = None
        has_text = False
        skipped = context.notes.skips.count
        for number, text in enumerate(_Book(package, context).chapters(), 1):
            if not licence and is_gutenberg(text):
                licence = LicenceFilter(context.name, text)
            has_text = True
            yield Batch([licence.kept(text) if licence else text], [number])
    if not has_text and context.notes.skips.count == skipped:
        context.bad_record(1, "the book has no text, so its pages may be pictures", "Read them with an OCR program")


class _Book:
    """A book finds its chapters through its package document, which lists its files and their order."""

    def __init__(self, package: zipfile.ZipFile, context: ReadContext) -> None:
        self._package = package
        self._context = context
        rootfile = self._tree(_CONTAINER).find(".//{*}rootfile")
        if rootfile is None:
            raise zipfile.BadZipFile(f"{_CONTAINER} names no package document")
        path = self._path("", rootfile.attrib["full-path"])
        self._folder = posixpath.dirname(path)
        self._root = self._tree(path)
        self._items = {item.get("id"): item for item in self._root.iterfind("{*}manifest/{*}item")}

    def chapters(self) -> Iterator[bytes]:
        """Yield the text of each chapter that has any."""
        context = self._context
        paths = dict.fromkeys(self._spine())
        self._refuse_drm(paths)
        checked_parts(self._package, context.name, paths.__contains__)
        anchors = self._anchors()
        guide = self._root.iterfind(".//{*}reference[@type='toc'][@href]")
        contents = {self._path(self._folder, reference.get("href")) for reference in guide}
        for path in paths:
            in_part = replace(context, name=f"{context.name}/{path}", unit="line")
            part = self._package.getinfo(path)
            if part.file_size > context.settings.max_record_size:
                in_part.bad_record(1, *too_large(context.settings).args)
                continue
            if path in contents and _is_mostly_links(self._tree(path, is_html=True)):
                continue
            require_memory(RECORD_COPIES * part.file_size, context)
            if text := page_text(read_part(self._package, part), in_part, anchors.get(path, ())):
                yield from (chapter for chapter in text.split(DOCUMENT_END) if not is_blank(chapter))

    def _spine(self) -> Iterator[str]:
        """Yield the paths in the spine, without pictures or the navigation document."""
        for reference in self._root.iterfind("{*}spine/{*}itemref"):
            if (item := self._items.get(reference.get("idref"))) is None:
                raise zipfile.BadZipFile(f"its manifest lacks {reference.get('idref')!r}, which its spine names")
            media_type = item.get("media-type", "")
            is_picture = media_type.startswith("image/") and media_type != "image/svg+xml"
            if not is_picture and not _is_navigation(item):
                yield self._path(self._folder, item.attrib["href"])

    def _anchors(self) -> dict[str, set[str]]:
        """Return the anchors at which chapters start, by the paths of their files."""
        tables = [item for item in self._items.values() if _is_navigation(item) or item.get("media-type") == _NCX]
        anchors = defaultdict(set)
        paths = (self._path(self._folder, item.attrib["href"]) for item in sorted(tables, key=_is_navigation))
        if path := next(filter(self._package.namelist().__contains__, paths), None):
            for url in _chapter_links(self._tree(path, is_html=True)):
                anchors[self._path(posixpath.dirname(path), url)].add(unquote(url.partition("#")[2]))
        return anchors

    def _refuse_drm(self, paths: Collection[str]) -> None:
        """Refuse a book whose chapters are encrypted. Many books without DRM list their fonts as encrypted."""
        if _ENCRYPTION not in self._package.namelist():
            return
        references = self._tree(_ENCRYPTION).iterfind(".//{*}CipherReference[@URI]")
        if any(self._path("", reference.get("URI")) in paths for reference in references):
            raise InputError(
                f"{self._context.name} is encrypted with DRM or a password, so its text cannot be read. "
                "Get a copy without DRM, or leave it out with corpus.exclude."
            )

    def _tree(self, path: str, is_html: bool = False) -> Any:
        from lxml import etree

        part = self._package.getinfo(path)
        checked_parts(self._package, self._context.name, path.__eq__)
        require_memory(_TREE_COPIES * part.file_size, self._context)
        parser = etree.HTMLParser(encoding="utf-8") if is_html else etree.XMLParser(resolve_entities=False)
        if (root := etree.fromstring(read_part(self._package, part).lstrip(), parser)) is None:
            raise zipfile.BadZipFile(f"{path} is empty")
        return root

    @staticmethod
    def _path(folder: str, url: str) -> str:
        return posixpath.normpath(posixpath.join(folder, unquote(url.partition("#")[0]))).lstrip("/")


def _is_navigation(item: Any) -> bool:
    return "nav" in item.get("properties", "").split()


def _chapter_links(contents: Any) -> list[str]:
    """Return the top level of a table of contents, and the next one under a title that heads most of the entries."""
    urls = contents.xpath(_LINKS_IN_CONTENTS)
    above = [list(url.getparent().iterancestors("li", "navpoint"))[1:] for url in urls]
    sizes = Counter(entry for entries in above for entry in entries)
    return [url for url, entries in zip(urls, above, strict=True) if not entries or sizes[entries[0]] > len(urls) / 2]


def _is_mostly_links(page: Any) -> bool:
    """Tell whether a page holds little but a table of contents. In EPUB 2, that may share a file with a chapter."""
    linked, shown = ("".join(page.xpath(f"//body{path}//text()")) for path in ("//a[@href]", ""))
    return len("".join(linked.split())) > len("".join(shown.split())) / 2


EPUB = package_format("epub", read_epub, unit="chapter", has_fields=False, slowness=15)
