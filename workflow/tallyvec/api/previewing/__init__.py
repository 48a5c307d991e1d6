"""A preview shows, before a long run, what kinds of file a corpus has and how a sample of them is tokenized."""

from tallyvec.api.previewing import checks
from tallyvec.api.previewing.findings import Preview
from tallyvec.api.previewing.languages import suggestions
from tallyvec.api.previewing.sample import MOST_FILES, Sample
from tallyvec.api.previewing.segmenting import dropped_strings, normalized_text, split_strings
from tallyvec.api.previewing.tokens import count_tokens, shown_documents
from tallyvec.config.keys import Config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.errors import ConfigError
from tallyvec.sizes import KB

_LANGUAGE_BYTES = 200 * KB  # of the sample, which is plenty to tell its language


def preview(config: Config) -> Preview:
    """Read and tokenize a sample of the corpus as a run would, without writing anything."""
    if config.corpus.counts:
        raise ConfigError("corpus.counts is a matrix, with no text to preview. `tallyvec plan` describes its run.")
    corpus = list_corpus(config, hashing=False)
    files = corpus.files
    found = Preview(len(files), sum(file.size for file in files), corpus.left_out, warnings=list(corpus.warnings))
    tokenizer = Tokenizer.of(config)
    sample = Sample(config, files, tokenizer.cut_rule, found)
    found.suggestions = suggestions(sample.texts(_LANGUAGE_BYTES), config.tokenize)
    words, outcomes = count_tokens(sample, tokenizer, found)
    with found.noting_errors():
        found.documents = shown_documents(sample, tokenizer, config.corpus.document)
        if tokenizer.segmenter and not tokenizer.segmenter.custom:
            text = normalized_text([start.text for start in sample.starts], tokenizer)
            with tokenizer.segmenter.in_use() as segment:
                found.split_strings = split_strings(text, segment, tokenizer.segmenter.name)
                found.dropped = dropped_strings(text, segment)
    with found.noting_errors():
        checks.check_text(config, corpus, sample, outcomes, found)
        checks.check_word_lists(config, tokenizer, words, found)
    with found.noting_errors(options=sample.reader.options):
        checks.check_fields(config, files, sample, found)
        if config.slices:
            checks.check_slices(SliceRule(config.slices), sample, found)
    if len(files) <= MOST_FILES and all(file.version for file in files) and not found.errors:  # or planning is slow
        with found.noting_errors(options=sample.reader.options):
            found.warnings += checks.warnings_of_planning(config)
    found.warnings = list(dict.fromkeys(found.warnings))
    found.errors = list(dict.fromkeys(found.errors))
    return found


def language_suggestions(config: Config) -> list[str] | None:
    """Return only a preview's suggestions, for which nothing is tokenized, or None if no file can be read."""
    files = list_corpus(config, hashing=False).files
    sample = Sample(config, files, Tokenizer.of(config).cut_rule, Preview(len(files), 0, []))
    return suggestions(sample.texts(_LANGUAGE_BYTES), config.tokenize) if sample.starts else None
