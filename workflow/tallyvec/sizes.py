"""These functions parse and format sizes in bytes. A GB is 10^9 bytes, and a GiB 2^30.

`dask.utils` would slow down every command by its import, and it formats in binary units only.
"""

import re

KB, MB, GB = 10**3, 10**6, 10**9
_SIZE = re.compile(r"(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?")


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().lower().replace("_", ""))
    if not match or len(text) > 30:
        raise ValueError("must be a size such as 64MB, 2GB or 1.5 GiB")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return round(min(float(number), 1e18) * (1024 if binary else 1000) ** power)


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
