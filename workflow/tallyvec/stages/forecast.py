"""What a run will need, before it runs. Sizes that are not known yet are scaled from an English corpus."""

import math
from dataclasses import dataclass

from tallyvec.config import Config
from tallyvec.kernels.arrays import SLAB
from tallyvec.stages import count, ppmi, reduce, svd, vocab
from tallyvec.stages.parts import PART_IDS
from tallyvec.stages.products import CELL_BYTES, ROW_BYTES

_TOKENS, _WORDS, _TYPES, _CELLS_PER_PAIR = 17.3e6, 75e3, 265e3, 0.147  # of that corpus, with min_count 5
_TOKEN_BYTES = 5.6
_STORED_ID, _STORED_COUNT, _STORED_PPMI = 2.4, 3.2, 5.7  # bytes on disk, compressed
_POSITIVE_SHARE = 0.8


@dataclass(frozen=True)
class Size:
    tokens: int
    words: int
    cells: int


@dataclass(frozen=True)
class Forecast:
    tasks: int
    disk: int  # kept
    scratch: int = 0  # freed when the stage ends


def _cells(tokens: float, words: int, config: Config) -> int:
    pairs = tokens * sum(config.count.window)
    return int(min(words**2, pairs, pairs * _CELLS_PER_PAIR * (max(1, pairs) / (10 * _TOKENS)) ** -0.2)) + 1


def _types(tokens: float) -> int:
    return int(min(tokens, _TYPES * (tokens / _TOKENS) ** 0.62))


def estimate_size(text_bytes: int, config: Config, known: dict[str, int]) -> Size:
    tokens = known.get("tokens") or int(text_bytes / _TOKEN_BYTES) + 1
    likely = min(_types(tokens), _WORDS * (tokens / _TOKENS) ** 0.55 * (5 / config.vocab.min_count) ** 0.7)
    words = known.get("words") or max(1, int(min(likely, config.vocab.max_size or likely)))
    return Size(tokens, words, known.get("cells") or _cells(tokens, words, config))


def cacheable_bytes(size: Size, config: Config) -> int:
    """The matrix and the SVD's basis, which a run keeps in memory where it is allowed that much."""
    return int(CELL_BYTES * _POSITIVE_SHARE * size.cells) + 24 * size.words * min(config.svd.dims, size.words)


def forecast(stage: str, size: Size, config: Config, shards: int, room: int, slots: int) -> Forecast:
    parts = max(shards, math.ceil(size.tokens / PART_IDS))
    listed = parts * _types(size.tokens / parts)  # words in the parts' lists
    per_run = max(PART_IDS, count.tokens_per_task(room, size.words, config.count))
    runs = max(math.ceil(size.tokens / per_run), math.ceil(parts / count.MOST_PARTS), min(slots, size.tokens // 10**6))
    run_cells = runs * _cells(size.tokens / runs, size.words, config)
    positive, dims = math.ceil(size.cells * _POSITIVE_SHARE), min(config.svd.dims, size.words)
    dense = 4 * size.words * dims
    dense_tasks = math.ceil(dense / svd.DENSE_BLOCK)

    match stage:
        case "tokenize":
            return Forecast(shards, int(size.tokens * _STORED_ID + 10 * listed))
        case "vocab":
            return Forecast(math.ceil(vocab.table_bytes(listed, 9 * listed) / room) + 1, 10 * _types(size.tokens))
        case "count":
            return Forecast(runs, int(run_cells * _STORED_COUNT))
        case "reduce":
            band_bytes, fan_in = reduce.band_room(room, size.words)
            levels = []
            while runs > fan_in:
                runs = math.ceil(runs / fan_in)
                levels.append(runs * _cells(size.tokens / runs, size.words, config))
            tasks = math.ceil(reduce.CELL_BYTES * (run_cells + sum(levels)) / band_bytes) + 1
            return Forecast(tasks, int(size.cells * _STORED_COUNT), int(sum(levels) * _STORED_COUNT))
        case "ppmi":
            return Forecast(2 * math.ceil(size.cells / ppmi.BAND_CELLS) + 1, int(positive * _STORED_PPMI))
        case "svd":
            plan = svd.choose_blocks(size.words, positive, dims, room, slots)
            bands = math.ceil((CELL_BYTES * positive + ROW_BYTES * size.words) / plan["band_bytes"])
            steps = math.ceil(min(size.words, max(4 * dims, 512)) / SLAB)
            left, right = config.count.window
            transpose = 0 if left == right and config.ppmi.smoothing == 1 else int(positive * _STORED_PPMI)
            tasks = steps * (2 * bands + 2 * len(plan["row_edges"]) - 1) + dense_tasks
            return Forecast(tasks, dense, 4 * size.words * SLAB * (steps + 4) + dense + transpose)
    if config.vectors.subwords:
        return Forecast(2 * dense_tasks + 4 * math.ceil(dims / SLAB) + 5, dense, 2 * dense + 700 * size.words)
    return Forecast(dense_tasks, dense)
