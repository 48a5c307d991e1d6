"""These functions find the key that a misspelt one was meant to be. In doubt they suggest none."""

import difflib
import re
import typing
from collections.abc import Iterable

from tallyvec.config.keys import Config

# What gensim, word2vec, fastText, scikit-learn, pandas and plain English call the same settings.
_OTHER_NAMES = {
    "vocab": "vocabulary",
    "output": "out output_dir output_folder output_path",
    "corpus.paths": "path input file files corpus_file",
    "corpus.text_field": "field column text_column",
    "corpus.fields": "columns metadata docvars covariates",
    "corpus.where": "filter filters",
    "corpus.delimiter": "sep separator",
    "tokenize.lowercase": "lower",
    "tokenize.language": "lang locale",
    "tokenize.user_words": "user_dict userdict user_dictionary",
    "count.window": "window_size ws context_size",
    "ppmi.downsample": "sample subsample",
    "ppmi.smoothing": "ns_exponent cds",
    "svd.dims": "dim dimensions size vector_size n_components",
    "svd.seed": "random_state",
    "svd.tolerance": "tol",
    "vocab.min_count": "min_df min_freq min_frequency",
    "vocab.max_size": "size vocab_size max_vocab_size max_final_vocab max_features",
    "compute.workers": "n_jobs n_workers num_workers threads cores",
    "compute.memory": "memory_limit max_memory ram",
    "phrases.file": "path",
    "slices.by": "field column",
    "slices.edges": "bins",
    "slices.date_format": "format",
}
# Names such as `file`, `pattern` and `words` mean something else outside their section.
_ONLY_IN_PLACE = ("phrases.", "slices.", "corpus.words", "corpus.counts", "name")


def keys_of(section: str) -> list[str]:
    """Return the keys of a section, or of the whole config for "". Anything that is not a section has none."""
    if not section:
        return list(Config.model_fields)
    kind = Config.model_fields[section].annotation if section in Config.model_fields else None
    return [key for each in typing.get_args(kind) or [kind] for key in getattr(each, "model_fields", ())]


def suggest_key(key: str, holds_keys: bool) -> str | None:
    """Return the full name of the key that was probably meant, preferring one of the same section.

    `holds_keys` says that the unknown key's value is a mapping, so that a section was meant.
    """
    section, _, typed = key.lower().rpartition(".")
    keys = [*keys_of(""), *(f"{name}.{each}" for name in keys_of("") for each in keys_of(name))]
    siblings = _by_spelling(each for each in keys if each.rpartition(".")[0] == section)
    others = _by_spelling(each for each in keys if not each.startswith(_ONLY_IN_PLACE))
    if not section and not holds_keys and typed in others:  # `tokenizer: korean` is not a misspelt `tokenize:`
        return others[typed]
    if meant := closest(typed, siblings):
        return siblings[meant]
    if holds_keys or len(typed) <= 4:  # one wrong letter makes a short word another word, as `disk` is to `dims`
        return others.get(typed)
    return others.get(closest(typed, others) or typed)


def closest(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that is one typing error from `typed`, or two if it is long, or else None."""
    errors = {name: _typing_errors(typed, name) for name in known}
    best = min(errors, key=errors.__getitem__, default=None)
    return best if best and errors[best] <= (2 if len(typed) > 10 else 1) else None


def _typing_errors(typed: str, name: str) -> int:
    """Count the letters that are missing, added, wrong or swapped. Case, `_` and `-` make no difference."""
    first, second = (re.sub("[-_ ]", "", text.lower()) for text in (typed, name))
    blocks = difflib.SequenceMatcher(None, first, second).get_matching_blocks()
    return max(len(first), len(second)) - sum(block.size for block in blocks)


def _by_spelling(keys: Iterable[str]) -> dict[str, str]:
    """Map each key's last part, and its other names, to the key. Of two keys with one name, the later wins."""
    return {name: key for key in keys for name in (key.rpartition(".")[2], *_OTHER_NAMES.get(key, "").split())}
