"""zstd with a window of any size, which counts toward the memory limit."""

import sys

from tallyvec.corpus.memory_limit import WindowError
from tallyvec.sizes import format_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["USUAL_WINDOW", "WindowedZstd", "zstd"]

USUAL_WINDOW = 1 << 27  # the most that the zstd command takes without --long
_WINDOW_LOG = zstd.DecompressionParameter.window_log_max
_ANY_WINDOW: dict[int, int] = {_WINDOW_LOG: _WINDOW_LOG.bounds()[1]}
# A frame's header, from RFC 8878, 3.1.1.1.
_HEADER_BYTES = 18
_FLAGS_AT = 4
_WINDOW_AT = 5
_SINGLE_SEGMENT = 0x20
_LEAST_WINDOW_LOG = 10


class WindowedZstd:
    """Decompresses one frame. A window takes memory only as it fills, so a short file needs little of a long one."""

    def __init__(self, room: int) -> None:
        self._inner = zstd.ZstdDecompressor(options=_ANY_WINDOW)
        self._room = room
        self._header = b""
        self._produced = 0

    @property
    def eof(self) -> bool:
        return self._inner.eof

    @property
    def needs_input(self) -> bool:
        return self._inner.needs_input

    @property
    def unused_data(self) -> bytes:
        return self._inner.unused_data

    def decompress(self, data: bytes, max_length: int) -> bytes:
        self._header += data[: _HEADER_BYTES - len(self._header)]
        content = self._inner.decompress(data, max_length)
        self._produced += len(content)
        if self._produced > self._room and (window := _window_of(self._header)) > self._room:
            cause = f"its zstd window of {format_size(window)} must be held in memory, as far as the file fills it"
            raise WindowError(window, cause, "compress it again with a short one: zstd -dc --long=31 FILE | zstd > NEW")
        return content


def _window_of(header: bytes) -> int:
    size = zstd.get_frame_info(header).decompressed_size or sys.maxsize
    if header[_FLAGS_AT] & _SINGLE_SEGMENT:
        return size
    exponent, eighths = divmod(header[_WINDOW_AT], 8)
    base = 1 << (_LEAST_WINDOW_LOG + exponent)
    return min(size, base + base // 8 * eighths)
