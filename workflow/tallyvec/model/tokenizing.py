"""New texts to the tokens that a run's corpus would have had."""

from collections.abc import Sequence

from tallyvec.config import CorpusConfig
from tallyvec.corpus.formats.cleaning import stripped
from tallyvec.corpus.formats.text import documents as as_records
from tallyvec.errors import InputError
from tallyvec.model.run_view import RunView


def tokenize_texts(view: RunView, texts: Sequence[str]) -> list[list[str]]:
    """Each text is read as a record's is: one document, whatever line breaks it holds."""
    stored = view.stored
    corpus = stored.settings("corpus")
    if corpus.get("counts"):
        raise InputError(
            f"The run in {stored.location} started from corpus.counts, so it has no tokenizer. "
            "Split the text as was done for those counts."
        )
    tokenizer = view.vocabulary.tokenizer()
    if tokenizer is None:
        raise InputError(
            f"The run in {stored.location} names the tokenizer {stored.settings('tokenize')['tokenizer']}, which you "
            "have not run on this machine, and a run folder alone never makes code run. Run its config once here."
        )
    cleaning = CorpusConfig.model_construct(strip=corpus.get("strip", []))  # an older run folder has no such key
    records = stripped([as_records(list(texts))], cleaning, is_plain=False)
    return join_phrases(view, tokenizer.split_records(records))


def join_phrases(view: RunView, documents: Sequence[Sequence[str]]) -> list[list[str]]:
    """Documents that are tokens already, with the run's phrases joined."""
    joined = [list(tokens) for tokens in documents]
    for phrasebook in view.vocabulary.phrasebooks:
        joined = [phrasebook.join(tokens) for tokens in joined]
    return joined
