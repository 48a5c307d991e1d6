"""Tokenize new texts as a run's corpus was tokenized. The tokens come in blocks, so a text may have any length."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.batches import marked_text
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.model.stored.run import StoredRun

END = ""  # in a stream of tokens, it follows each document
CHARACTERS_AT_ONCE = 1 << 20
TOKENS_AT_ONCE = 1 << 17


def tokenize(run: StoredRun, text: str) -> list[str]:
    """Return one text's tokens, with the run's phrases joined."""
    if not isinstance(text, str):
        raise TypeError(f"a text is a string, not {type(text).__name__}")
    return [token for block in tokens_of_texts(run, [text]) for token in block if token != END]


def tokens_of_texts(run: StoredRun, texts: Sequence[str]) -> Iterator[list[str]]:
    """Return blocks of the texts' tokens. Each text is one document, whatever line breaks it holds."""
    if run.is_imported:
        raise InputError(
            f"The run in {run.location} started from corpus.counts, so it has no tokenizer. "
            "Split the text as was done for those counts."
        )
    tokenizer = run.vocabulary.tokenizer()
    if tokenizer is None:
        raise InputError(
            f"The run in {run.location} names the tokenizer {run.settings('tokenize')['tokenizer']}, which you "
            "have not run on this machine, and a run folder alone never makes code run. Run its config once here."
        )
    corpus = run.settings("corpus")
    cleaning = CorpusConfig.model_construct(strip=corpus["strip"], max_record_size=corpus["max_record_size"])
    return _with_phrases(run, tokenizer.token_blocks(_records(texts, cleaning)))


def tokens_of_lists(run: StoredRun, documents: Sequence[Sequence[str]], known: Container[str]) -> Iterator[list[str]]:
    """Return blocks of the documents' tokens, with phrases joined, and those that are not `known` normalized."""
    tokens = itertools.chain.from_iterable(part for document in documents for part in (document, [END]))

    def blocks() -> Iterator[list[str]]:
        while block := list(itertools.islice(tokens, TOKENS_AT_ONCE)):
            spellings = {token: run.vocabulary.normalize(token) or token for token in set(block) if token not in known}
            yield list(map(spellings.get, block, block))

    return _with_phrases(run, blocks())


def _with_phrases(run: StoredRun, blocks: Iterator[list[str]]) -> Iterator[list[str]]:
    for phrasebook in run.vocabulary.phrasebooks:
        blocks = phrasebook.join(blocks)
    return blocks


def _records(texts: Iterable[str], cleaning: CorpusConfig) -> Iterator[bytes]:
    """Encode and clean the texts. A long one goes in pieces, as a long line of a plain file does."""
    for is_long, group in itertools.groupby(texts, lambda text: len(text) > CHARACTERS_AT_ONCE):
        if not is_long:
            yield from stripped([marked_text(list(group))], cleaning, is_plain=False)
            continue
        for text in group:
            pieces = (text[start : start + CHARACTERS_AT_ONCE] for start in range(0, len(text), CHARACTERS_AT_ONCE))
            encoded = (marked_text([piece]).removesuffix(DOCUMENT_END) for piece in pieces)
            yield from stripped(encoded, cleaning, is_plain=True)
            yield DOCUMENT_END
