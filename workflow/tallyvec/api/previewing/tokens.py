"""These functions tokenize a sample, for its figures, its warnings and the documents that a preview shows."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tallyvec.api.previewing.findings import Preview, PreviewedDocument
from tallyvec.api.previewing.sample import FileStart, Sample
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.fields.labels import readable
from tallyvec.corpus.tokenizers.text_checks import TextSigns
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.kernels.characters import DOCUMENT_END, WHOLE_TOKEN
from tallyvec.sizes import KB
from tallyvec.stages.tokenize.tasks import ShardOutcome

SHOWN_CHARACTERS = 200
_SEGMENTED_BYTES = 60 * KB  # a language's tokenizer is slow, and gets only this much of the sample
_SHOWN_DOCUMENTS = 3  # but at least one of each kind of file
_COMMONEST = 30
_DOCUMENT_ENDS = {"auto": "\n", "line": "\n", "paragraph": "\n\\s*\n", "file": "\x1e"}  # in plain text


def count_tokens(sample: Sample, tokenizer: Tokenizer, found: Preview) -> tuple[Counter[str], list[ShardOutcome]]:
    """Fill in the sample's figures, and return its words and what a run would note of each file."""
    texts = sample.texts(_SEGMENTED_BYTES) if tokenizer.segmenter else [start.text for start in sample.starts]
    words: Counter[str] = Counter()
    documents: Counter[tuple[bytes, ...]] = Counter()
    outcomes = []
    for start, text in zip(sample.starts, texts, strict=True):
        signs = TextSigns()
        with found.noting_errors(start.file.name):
            lines = _token_lines(tokenizer, text, signs)
            kept = [line for line in lines if len(line) <= MAX_TOKEN_BYTES]
            own = [tuple(tokens) for is_token, tokens in itertools.groupby(kept, bool) if is_token]
            words.update({token.decode(): count for token, count in Counter(kept).items() if token})
            documents.update(own[:-1] if start.is_cut or len(text) < len(start.text) else own)
            tokens, overlong = sum(map(len, own)), len(lines) - len(kept)
            outcomes.append(ShardOutcome(tokens=tokens, overlong=overlong, spacing=signs, notes=start.notes))
    found.sampled_files = len(outcomes)
    found.sampled_tokens = words.total()
    found.commonest = words.most_common(_COMMONEST)
    found.sampled_documents = documents.total()
    found.duplicates = documents.total() - len(documents)
    found.duplicate_tokens = sum((count - 1) * len(document) for document, count in documents.items())
    return words, outcomes


def shown_documents(sample: Sample, tokenizer: Tokenizer, document: str) -> list[PreviewedDocument]:
    """Return the first documents of each kind of file. `document` is the config's `corpus.document`."""
    by_kind = defaultdict(list)
    for start in sample.starts:
        if start.text.replace(DOCUMENT_END, b"").strip():
            by_kind[start.kind].append(start)
    each = max(1, _SHOWN_DOCUMENTS // max(1, len(by_kind)))
    kinds = (_documents(starts, tokenizer, document) for starts in by_kind.values())
    return [shown for documents in kinds for shown in itertools.islice(documents, each)]


def _documents(starts: Sequence[FileStart], tokenizer: Tokenizer, document: str) -> Iterator[PreviewedDocument]:
    for start in starts:
        for record, labels in start.records():
            fields = {name: _label_start(label) for name, label in labels.fields.items()}
            for text in filter(None, map(_shortened, re.split(_DOCUMENT_ENDS[document], record))):
                tokens = [line.decode() for line in _token_lines(tokenizer, text.encode(), TextSigns()) if line]
                plain = " ".join(text.replace(WHOLE_TOKEN, "").split())
                yield PreviewedDocument(start.file.name, plain, tokens, _label_start(labels.of_slice), fields=fields)


def _token_lines(tokenizer: Tokenizer, text: bytes, signs: TextSigns) -> list[bytes]:
    """Return a text's tokens, with an empty one between documents."""
    return b"".join(block.tobytes() for block in tokenizer.tokens([text], signs)).split(b"\n")


def _label_start(label: str | None) -> str | None:
    return label and readable(label)[:SHOWN_CHARACTERS]


def _shortened(document: str) -> str:
    """Return a document's start with single spaces. Its line ends stay, for `tokenize.line_end_token`."""
    lines = (" ".join(line.split()) for line in re.split("[\n\x1f]", document[: 10 * SHOWN_CHARACTERS]))
    text = "".join(f"{line}\n" for line in lines if line)
    if len(text) <= SHOWN_CHARACTERS + 1:
        return text
    return text[:SHOWN_CHARACTERS].rpartition(" ")[0] or text[:SHOWN_CHARACTERS]
