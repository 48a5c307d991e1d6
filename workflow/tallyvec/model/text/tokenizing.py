"""New texts are tokenized as a run's corpus was. The tokens come in blocks, so a text may have any length."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.batches import marked_text
from tallyvec.corpus.formats.web.stripping import stripped
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.errors import InputError
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.model.stored.run import StoredRun, once_per_run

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
    tokenizer = run.vocabulary.tokenizer.load()
    if tokenizer is None:
        raise InputError(
            f"The run in {run.location} names the tokenizer {run.settings('tokenize')['tokenizer']}, which you "
            "have not run on this machine. Opening a folder never makes code run, so run its config once here."
        )
    corpus = run.settings("corpus")
    cleaning = CorpusConfig.model_construct(strip=corpus["strip"], max_record_size=corpus["max_record_size"])
    return _with_phrases(run, tokenizer.token_blocks(_records(texts, cleaning)))


def tokens_of_lists(run: StoredRun, documents: Sequence[Sequence[str]], known: Container[str]) -> Iterator[list[str]]:
    """Return blocks of the documents' tokens, with phrases joined, and those that are not `known` normalized."""
    tokens = itertools.chain.from_iterable(part for document in documents for part in (document, [END]))
    normalize = run.vocabulary.tokenizer.normalize

    def blocks() -> Iterator[list[str]]:
        while block := list(itertools.islice(tokens, TOKENS_AT_ONCE)):
            spellings = {token: normalize(token) or token for token in set(block) if token not in known}
            yield list(map(spellings.get, block, block))

    return _with_phrases(run, blocks())


def _with_phrases(run: StoredRun, blocks: Iterator[list[str]]) -> Iterator[list[str]]:
    for phrasebook in _phrasebooks(run):
        blocks = phrasebook.join(blocks)
    return blocks


class Phrasebook:
    """A phrasebook holds the phrases that one pass of the phrases stage joined."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._phrases = {tuple(line.split(" ")) for line in lines}
        self._longest: dict[str, int] = {}  # for each first word, the length of its longest phrase
        for phrase in self._phrases:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))
        self._reach = max(self._longest.values(), default=1) - 1  # the most tokens after a phrase's first

    def join(self, blocks: Iterable[list[str]]) -> Iterator[list[str]]:
        """Join the phrases in a stream of tokens: from left to right, the longest first, also across two blocks."""
        pending: list[str] = []
        for block in blocks:
            tokens = pending + block
            joined, end = self._joined(tokens, len(tokens) - self._reach)
            pending = tokens[end:]
            yield joined
        yield self._joined(pending, len(pending))[0]

    def _joined(self, tokens: list[str], stop: int) -> tuple[list[str], int]:
        """Return the words and phrases that start before `stop`, and the position where the last of them ends."""
        joined = []
        at = 0
        while at < stop:
            span = min(self._longest.get(tokens[at], 1), len(tokens) - at)
            while span > 1 and tuple(tokens[at : at + span]) not in self._phrases:
                span -= 1
            joined.append(JOINER.join(tokens[at : at + span]) if span > 1 else tokens[at])
            at += span
        return joined, at


@once_per_run
def _phrasebooks(run: StoredRun) -> list[Phrasebook]:
    return list(map(Phrasebook, run.vocab_files.phrases()))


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
