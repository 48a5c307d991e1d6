"""A preset or a built-in data set puts these settings in place of the defaults."""

from typing import Any

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "quality": {"vectors": {"subwords": 2, "subword_method": "ridge"}},
    "textbook": {
        "tokenize": {"punctuation": "keep"},
        "vocab": {"min_count": 1},
        "count": {"window": 2, "weighting": "flat"},
        "ppmi": {"downsample": None},
        "svd": {"dims": 100},
        "vectors": {"power": 0},
    },
    "levy2015": {
        "vocab": {"min_count": 100},
        "count": {"window": 2, "weighting": "linear"},
        "ppmi": {"downsample": 1e-5, "smoothing": 0.75},
        "svd": {"dims": 500},
    },
}
DATASET_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "ptb": {
        "corpus": {"document": "file"},
        "tokenize": {"tokenizer": "whitespace", "lowercase": False, "line_end_token": "<eos>"},
    },
}
