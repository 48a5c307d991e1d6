"""The SVD of 100 GB of text on large clusters, by the cost model alone. Nothing is run."""

from measure import Bench
from tallyvec.engine.budget import ClusterBudget, allowance_for
from tallyvec.sizes import GB, MB, format_size
from tallyvec.stages import growth
from tallyvec.stages.svd.blocks import Shape, least_room
from tallyvec.stages.svd.costs import Network, choose_blocks, cost

WORDS = 5_000_000
DIMS = 300
TOKENS = 100 * GB / growth.TEXT_BYTES_A_TOKEN
PAIRS_A_TOKEN = 10
WORKER_MEMORY = 16 * GB  # with one core
NETWORK = Network(latency=0.025, store_bandwidth=100 * MB, peer_bandwidth=1000 * MB)
LEAST_GAIN = 2  # from 16 workers to 64


def modelled(bench: Bench) -> None:
    cells = int(growth.POSITIVE_SHARE * growth.cells(PAIRS_A_TOKEN * TOKENS, WORDS))
    shape = Shape(WORDS, cells, DIMS, symmetric=True)
    seconds = {}
    for workers in (16, 64, 256):
        allowance = allowance_for(ClusterBudget(WORKER_MEMORY, workers, workers), least_room(WORDS, DIMS), "svd")
        blocks = choose_blocks(shape, allowance)
        expected = cost(shape, blocks, allowance)
        traffic = expected.traffic
        seconds[workers] = expected.seconds(NETWORK)
        figures = (
            f"{blocks.pace.width} slabs a step, {blocks.groups} groups of columns",
            f"{traffic.requests:,} requests, {traffic.barriers} barriers",
            f"{format_size((traffic.read + traffic.written) // workers)} a worker with the store",
            f"{format_size(traffic.exchanged // workers)} from peers",
            f"{seconds[workers]:.0f} s",
        )
        bench.report(f"modelled: {cells:,} cells on {workers} workers", "; ".join(figures))
    gain = seconds[16] / seconds[64]
    bench.report("modelled: 64 workers against 16", f"{gain:.1f} times as fast", gain >= LEAST_GAIN)
