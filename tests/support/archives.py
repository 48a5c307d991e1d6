"""Building small archives in memory, and unpacking them as a run does."""

import io
import tarfile
import warnings
import zipfile

from tallyvec.corpus.containers.members import Stream, members


def tarred(files):
    """Return a tar of (name, content) pairs, without the zeros that pad it beyond its end mark."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        end = archive.offset + 2 * tarfile.BLOCKSIZE
    return out.getvalue()[:end]


def zipped(files, method=zipfile.ZIP_STORED):
    """Return a zip of (name or ZipInfo, content) pairs. Its members always have the same time."""
    out = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(out, "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, method)
    return out.getvalue()


def unpacked(name, content, options=None):
    """Return the (name, content) pairs of the plain files within a file."""
    return [(each.name, each.read(1 << 18)) for each in members(Stream(name, io.BytesIO(content)), options)]
