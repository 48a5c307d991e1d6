"""An unknown key gets a plausible suggestion, or none."""

import re

import pytest

from tallyvec import ConfigError
from tallyvec.config.file import load_config

MEANT = {
    # Typing errors
    "corpus": "corpsu.paths corups.paths Corpus.paths",
    "tokenize": "tokenise.lowercase tokenizer.lowercase",
    "vocab": "vocabulary.min_count vocabs.min_count",
    "count": "counts.window",
    "slices": "slice.by",
    "vectors": "vector.power",
    "preset": "presets prest",
    "output": "ouput outptu out output_dir",
    "storage_options": "storage_option.key storage-options.key",
    "corpus.paths": "corpus.path corpus.pahts corpus.files corpus.file path input corpus_file",
    "corpus.exclude": "corpus.exlude corpus.excludes",
    "corpus.encoding": "corpus.encodng corpus.enconding",
    "corpus.delimiter": "corpus.delimeter corpus.sep",
    "corpus.text_field": "corpus.text_feild corpus.textField corpus.text-field corpus.text_column",
    "corpus.on_bad_record": "corpus.on_bad_records",
    "tokenize.tokenizer": "tokenize.tokeniser tokenizer",
    "tokenize.lowercase": "tokenize.lower_case tokenize.lower lower",
    "tokenize.normalize": "tokenize.normalise",
    "tokenize.punctuation": "tokenize.puncuation tokenize.punctation",
    "phrases.threshold": "phrases.treshold phrases.threshhold",
    "phrases.min_count": "phrases.mincount",
    "phrases.file": "phrases.files phrases.path",
    "slices.edges": "slices.edge slices.bins",
    "slices.date_format": "slices.dateformat slices.format",
    "count.weighting": "count.weigthing count.wieghting",
    "ppmi.downsample": "ppmi.down_sample ppmi.subsample sample",
    "ppmi.smoothing": "ppmi.smothing ns_exponent",
    "svd.tolerance": "svd.tolerence svd.tol",
    "vectors.subwords": "vectors.subword vectors.sub_words",
    "compute.memory": "compute.memroy compute.memory_limit",
    "compute.scheduler": "compute.schedular compute.sheduler",
    # The same, with keys in the wrong section, and those of gensim, word2vec, fastText and scikit-learn
    "vocab.min_count": "vocab.min_cont vocab.minCount count.min_count min_count min-count min_df vocab.min_df",
    "vocab.max_size": "vocab.maxsize vocab.size max_features max_vocab_size max_final_vocab",
    "vocab.stopwords": "vocab.stopword stop_words tokenize.stopwords",
    "count.window": "count.windw count.widnow count.window_size window ws",
    "svd.dims": "svd.dim svd.dimz svd.dmis svd.dimension vectors.dims vectors.size vector_size size n_components",
    "svd.seed": "seed random_state",
    "compute.workers": "compute.worker compute.threads workers n_jobs compute.n_jobs",
}
WITHOUT_A_COUNTERPART = """
    epochs iter n_iter svd.n_iter svd.epochs sg hs cbow negative alpha min_alpha lr learning_rate batch_words batch_size
    min_n max_n max_df vocab.max_df vocab.max_count ngram_range analyzer binary norm use_idf token_pattern verbose debug
    model method mode svd.algorithm svd.solver compute.disk compute.gpu tokenize.pattern tokenize.stem ppmi.threshold
    corpus.name count.symmetric training.window
"""


def suggestion_for(key):
    with pytest.raises(ConfigError, match="unknown key") as error:
        load_config({"corpus": {"paths": "a"}, "output": "b"}, [f"{key}=1"])
    found = re.search(r"Did you mean (\S+)\?", str(error.value))
    return found and found[1]


def test_a_near_miss_or_another_tools_name_leads_to_the_key():
    wanted = {typed: key for key, spellings in MEANT.items() for typed in spellings.split()}
    assert {typed: suggestion_for(typed) for typed in wanted} == wanted


def test_a_key_without_a_counterpart_gets_no_suggestion():
    assert {typed: found for typed in WITHOUT_A_COUNTERPART.split() if (found := suggestion_for(typed))} == {}
