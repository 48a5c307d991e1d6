"""The `preview` command shows a corpus as a run would read it."""

import unicodedata
from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from tallyvec.cli.options import AsJson, ConfigFile, CsvFile, Overrides, Overwrite
from tallyvec.cli.output import escaped, plural, print_json, print_message, print_table, save_dicts
from tallyvec.errors import InputError
from tallyvec.sizes import format_size

if TYPE_CHECKING:
    from tallyvec.api.previewing.findings import Preview

_SHOWN_NAMES = 8
_SHOWN_ERRORS = 5
_POS_WITH_LONE_LETTERS = "[N, VV, VA, VX, VCN, MAG, XR, SL, SH, SN, SW]"  # content words, negations and SW


def preview(
    config: ConfigFile = "config.yaml",
    overrides: Overrides = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show in seconds how the corpus would be read: its files, some documents and tokens, and any warnings."""
    from tallyvec.api import previewing
    from tallyvec.config.file import load_config

    found = previewing.preview(load_config(config, overrides or ()))
    if csv:
        save_dicts(csv, overwrite, list(map(asdict, found.kinds)), as_json)
    elif as_json:
        print_json(asdict(found))
    else:
        _print_files(found)
        _print_sample(found)
        _print_segmenting(found)
    for suggestion in found.suggestions:
        print_message(f"Suggestion: {suggestion}")
    for warning in found.warnings:
        print_message(f"Warning: {warning}")
    for error in found.errors[:_SHOWN_ERRORS]:
        print_message(f"Error: {error}")
    if len(found.errors) > _SHOWN_ERRORS:
        print_message(f"{len(found.errors) - _SHOWN_ERRORS:,} more files of the sample have errors.")
    if found.errors:
        raise typer.Exit(InputError.exit_code)


def _print_files(found: "Preview") -> None:
    print(f"{plural(found.files, 'file')}, {format_size(found.bytes)}\n")
    rows = []
    for kind in found.kinds:
        format = f"{kind.format}, by paragraphs" if kind.is_wrapped else kind.format
        rows.append((kind.files, format_size(kind.bytes), format, kind.encoding, kind.packing, kind.example))
    print_table(("files", "size", "format", "encoding", "packing", "such as"), rows, (2, 3, 4, 5))
    by_reason = defaultdict(list)
    for each in found.left_out:
        by_reason[each.reason].append(each.name)
    if by_reason:
        print()
    for reason, names in by_reason.items():
        more = f" and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else ""
        print(escaped(f"Left out {reason}: {', '.join(names[:_SHOWN_NAMES])}{more}"))


def _has_value(label: str | None) -> str:
    return "has no value" if label is None else f"is {label!r}"


def _print_sample(found: "Preview") -> None:
    for document in found.documents:
        print(escaped(f"\n{document.file}\n  text:    {document.text}\n  tokens:  {' | '.join(document.tokens)}"))
        if document.fields:
            values = (f"{name} {_has_value(label)}" for name, label in document.fields.items())
            print(escaped(f"  fields:  {', '.join(values)}"))
        if found.slices_by:
            print(
                escaped(f"  slice:   {document.slice or '(none)'}, as {found.slices_by} {_has_value(document.value)}")
            )
    if found.fields:
        types = ", ".join(f"{name} ({kind})" for name, kind in found.fields.items())
        print(escaped(f"\nThe fields that are kept, with their types in the sample: {types}"))
    if records := found.matching_records + found.unmatched_records:
        print(f"\ncorpus.where keeps {found.matching_records:,} of the sample's {plural(records, 'record')}.")
    if found.commonest:
        sample = f"{plural(found.sampled_tokens, 'token')} from {plural(found.sampled_files, 'file')}"
        print(f"\nThe commonest words in a sample of {sample}:")
        print(escaped("  " + ", ".join(f"{word} ({count:,})" for word, count in found.commonest)))
    if found.sampled_documents:
        print(f"\n{_describe_duplicates(found)}")
    if found.phrases:
        print(escaped(f"\nPhrases are not joined in these tokens. {found.phrases}"))


def _describe_duplicates(found: "Preview") -> str:
    documents = f"the sample's {plural(found.sampled_documents, 'document')}"
    if not found.duplicates:
        return f"Duplicates: none among {documents}."
    return (
        f"Duplicates: {found.duplicates / found.sampled_documents:.1%} of {documents}, with "
        f"{found.duplicate_tokens / found.sampled_tokens:.1%} of its tokens. corpus.duplicates: drop leaves them out."
    )


def _print_segmenting(found: "Preview") -> None:
    if found.split_strings:
        print("\nThe tokenizer splits these frequent strings. Add those that are words to tokenize.user_words:")
        strings = (f"{each.text} ({each.count:,}: {'|'.join(each.tokens)})" for each in found.split_strings)
        print(escaped("  " + ", ".join(strings)))
    if found.dropped:
        print("\nBesides punctuation, the tokenizer drops these:")
        print(escaped("  " + ", ".join(f"{text} ({count:,})" for text, count in found.dropped)))
        if any(unicodedata.name(text[0], "").startswith("HANGUL") for text, _ in found.dropped):
            print(f"To count lone letters, set tokenize.pos: {_POS_WITH_LONE_LETTERS}. User words do not suit them.")
