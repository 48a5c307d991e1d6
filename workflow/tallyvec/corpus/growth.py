"""These functions estimate a corpus's words and cells from its size, by power laws fitted to one English corpus."""

from tallyvec.config.keys import VocabConfig

TEXT_BYTES_A_TOKEN = 5.6
STORED_BYTES_AN_ID = 2.4  # this and the next three are on disk, after compression
STORED_BYTES_A_WORD = 10
STORED_BYTES_A_COUNT = 3.2
STORED_BYTES_A_PPMI_CELL = 5.7
POSITIVE_SHARE = 0.8  # the share of the non-zero counts whose PMI is positive

_TOKENS = 17.3e6
_PAIRS = 10 * _TOKENS
_DISTINCT_TOKENS = 265e3
_WORDS = 75e3
_MIN_COUNT = 5
_CELLS_A_PAIR = 0.147
_DISTINCT_GROWTH = 0.62  # the exponent of Heaps' law; the next three are exponents too
_WORD_GROWTH = 0.55
_MIN_COUNT_EFFECT = -0.7
_REPEAT_GROWTH = -0.2


def distinct_tokens(tokens: float) -> int:
    return int(min(tokens, _DISTINCT_TOKENS * (tokens / _TOKENS) ** _DISTINCT_GROWTH))


def stored_part_bytes(tokens: int, parts: int) -> int:
    word_lists = parts * distinct_tokens(tokens / parts) * STORED_BYTES_A_WORD
    return int(tokens * STORED_BYTES_AN_ID + word_lists)


def kept_words(tokens: float, settings: VocabConfig) -> int:
    frequent = _WORDS * (tokens / _TOKENS) ** _WORD_GROWTH * (settings.min_count / _MIN_COUNT) ** _MIN_COUNT_EFFECT
    likely = min(distinct_tokens(tokens), frequent)
    return max(1, int(min(likely, settings.max_size or likely)))


def cells(pairs: float, words: int) -> int:
    distinct_pairs = pairs * _CELLS_A_PAIR * (max(1, pairs) / _PAIRS) ** _REPEAT_GROWTH
    return int(min(words**2, pairs, distinct_pairs)) + 1
