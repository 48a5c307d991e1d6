"""The SVD of 100 GB of text on large clusters, by the cost model alone. Nothing is run."""

from measure import Bench
from tallyvec.corpus import growth
from tallyvec.engine.budget import ClusterBudget, allowance_for
from tallyvec.linalg.lanczos.blocks import MatrixShape, min_task_memory
from tallyvec.sizes import GB, MB, format_size
from tallyvec.stages.svd.costs import Network, choose_blocks, cost

WORDS = 5_000_000
DIMS = 300
TOKENS = 100 * GB / growth.TEXT_BYTES_A_TOKEN
PAIRS_A_TOKEN = 10
NETWORK = Network(latency=0.025, store_bandwidth=100 * MB, peer_bandwidth=1000 * MB)
LEAST_GAIN = 2  # from 16 workers of one core to 64


def modelled(bench: Bench) -> None:
    cells = int(growth.POSITIVE_SHARE * growth.cells(PAIRS_A_TOKEN * TOKENS, WORDS))
    shape = MatrixShape(WORDS, cells, DIMS, symmetric=True)
    for cores, memory in ((1, 16 * GB), (8, 32 * GB)):
        seconds = {count: _report(bench, shape, ClusterBudget(memory, count, count * cores)) for count in (16, 64, 256)}
        gain = seconds[16] / seconds[64]
        holds = gain >= LEAST_GAIN if cores == 1 else None
        bench.report("modelled: 64 of those workers against 16", f"{gain:.1f} times as fast", holds)


def _report(bench: Bench, shape: MatrixShape, budget: ClusterBudget) -> float:
    allowance = allowance_for(budget, min_task_memory(WORDS, DIMS), "svd")
    blocks = choose_blocks(shape, allowance)
    expected = cost(shape, blocks, allowance)
    traffic = expected.traffic
    workers = budget.processes
    figures = (
        f"{blocks.lanes} tasks at once, {blocks.step_size.width} slabs a step, {blocks.groups} groups of columns",
        f"{traffic.requests:,} requests, {traffic.barriers} barriers",
        f"{format_size((traffic.read + traffic.written) // workers)} a worker with the store",
        f"{format_size(traffic.exchanged // workers)} from peers",
        f"{expected.seconds(NETWORK):.0f} s",
    )
    bench.report(f"modelled: {shape.cells:,} cells on {workers} workers, {budget.workers} cores", "; ".join(figures))
    return expected.seconds(NETWORK)
