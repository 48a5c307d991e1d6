"""New texts to the tokens that a run's corpus would have had, as a stream of blocks, so a text may have any length."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.text.plain import documents as as_records
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.model.run_view import RunView

END = ""  # in a stream of tokens, it follows each document
CHARACTERS_AT_ONCE = 1 << 20
TOKENS_AT_ONCE = 1 << 17


def tokenize_text(view: RunView, text: str) -> list[str]:
    return [token for block in tokens_of_texts(view, [text]) for token in block if token != END]


def tokens_of_texts(view: RunView, texts: Sequence[str]) -> Iterator[list[str]]:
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
    # An older run folder may lack either key.
    cleaning = CorpusConfig.model_construct(
        **{key: corpus[key] for key in ("strip", "max_record_size") if key in corpus}
    )
    return _with_phrases(view, tokenizer.token_blocks(_records(texts, cleaning)))


def tokens_of_lists(view: RunView, documents: Sequence[Sequence[str]], known: Container[str]) -> Iterator[list[str]]:
    """Documents that are tokens already get the run's phrases, and tokens that are not `known` get its spelling."""
    tokens = itertools.chain.from_iterable(part for document in documents for part in (document, [END]))

    def blocks() -> Iterator[list[str]]:
        while block := list(itertools.islice(tokens, TOKENS_AT_ONCE)):
            spellings = {token: view.vocabulary.normalize(token) or token for token in set(block) if token not in known}
            yield list(map(spellings.get, block, block))

    return _with_phrases(view, blocks())


def _with_phrases(view: RunView, blocks: Iterator[list[str]]) -> Iterator[list[str]]:
    for phrasebook in view.vocabulary.phrasebooks:
        blocks = phrasebook.join(blocks)
    return blocks


def _records(texts: Iterable[str], cleaning: CorpusConfig) -> Iterator[bytes]:
    """A long text is encoded and cleaned in pieces, as a long line of a plain file is."""
    for is_long, group in itertools.groupby(texts, lambda text: len(text) > CHARACTERS_AT_ONCE):
        if not is_long:
            yield from stripped([as_records(list(group))], cleaning, is_plain=False)
            continue
        for text in group:
            pieces = (text[start : start + CHARACTERS_AT_ONCE] for start in range(0, len(text), CHARACTERS_AT_ONCE))
            encoded = (as_records([piece]).removesuffix(DOCUMENT_END) for piece in pieces)
            yield from stripped(encoded, cleaning, is_plain=True)
            yield DOCUMENT_END
