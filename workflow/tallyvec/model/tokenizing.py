"""New texts to the tokens that a run's corpus would have had."""

from collections.abc import Sequence

from tallyvec.config import CorpusConfig, TokenizeConfig
from tallyvec.corpus.cuts import MAX_TOKEN_BYTES, sliced
from tallyvec.corpus.formats.cleaning import stripped
from tallyvec.corpus.formats.text import documents as as_records
from tallyvec.corpus.tokenizers.tokens import Spacing, Tokenizer
from tallyvec.errors import InputError
from tallyvec.model.run_view import RunView


def tokenize_texts(view: RunView, texts: Sequence[str]) -> list[list[str]]:
    """Each text is read as a record's is: one document, whatever line breaks it holds."""
    tokenizer = _tokenizer(view)
    strip = view.stored.settings("corpus").get("strip", [])  # an older run folder has no such key
    records = stripped([as_records(list(texts))], CorpusConfig.model_construct(strip=strip), is_plain=False)
    lines = b"".join(block.tobytes() for block in tokenizer.tokens(sliced(records), Spacing()))
    documents: list[list[str]] = [[]]
    for line in lines.split(b"\n")[:-1]:
        if not line:
            documents.append([])
        elif len(line) <= MAX_TOKEN_BYTES:
            documents[-1].append(line.decode())
    return join_phrases(view, documents[:-1])


def join_phrases(view: RunView, documents: Sequence[Sequence[str]]) -> list[list[str]]:
    """Documents that are tokens already, with the run's phrases joined."""
    return [list(tokens) for tokens in documents]


def _tokenizer(view: RunView) -> Tokenizer:
    stored = view.stored
    if stored.settings("corpus").get("counts"):
        raise InputError(
            f"The run in {stored.location} started from corpus.counts, so it has no tokenizer. "
            "Split the text as was done for those counts."
        )
    settings = TokenizeConfig.model_validate(stored.settings("tokenize"))
    segmenter = None
    if settings.tokenizer not in ("words", "whitespace"):
        segmenter = view.vocabulary.recalled_segmenter
        if segmenter is None:
            raise InputError(
                f"The run in {stored.location} names the tokenizer {settings.tokenizer}, which you have not run on "
                "this machine, and a run folder alone never makes code run. Run its config once: the work is reused."
            )
    return Tokenizer(settings, "file", segmenter, stored.token_rules)
