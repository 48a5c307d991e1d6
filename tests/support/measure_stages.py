"""Run a config a stage at a time, and print each stage's peak memory as a JSON list.

    python measure_stages.py WARM_UP_CONFIG CONFIG NODE=LIMIT...

`allocated` is the most that Python, NumPy and Numba held at once, above what they held before the stage.
`resident` is the peak RSS of this process so far. Linux only.
"""

import json
import re
import sys
import tracemalloc
from pathlib import Path

import tallyvec


def peak_rss():
    """getrusage would count the parent's memory too, which a child holds until it execs."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def measure(config, node, limit):
    settings = json.loads(Path(config).read_text())
    settings["compute"]["memory"] = limit
    Path(config).write_text(json.dumps(settings))
    tracemalloc.start()
    tallyvec.run(config, until=node, progress=False)
    _, allocated = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"allocated": allocated, "resident": peak_rss()}


if __name__ == "__main__":
    warm_up, config, *pairs = sys.argv[1:]
    limits = dict(pair.split("=") for pair in pairs)
    tallyvec.run(warm_up, progress=False)  # imports and kernels are no part of a stage's plan
    print(json.dumps([measure(config, node, int(limit)) for node, limit in limits.items()]))
