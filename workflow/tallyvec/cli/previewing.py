"""The command that shows a corpus as a run would read it."""

from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from tallyvec.cli.logs import Verbose
from tallyvec.cli.output import AsJson, harmless, print_json, print_table, say
from tallyvec.cli.running import ConfigFile, Overrides
from tallyvec.errors import InputError
from tallyvec.sizes import format_size

if TYPE_CHECKING:
    from tallyvec.api.previewing import FilesOfAKind, Preview

_SHOWN_NAMES = 8
_SHOWN_ERRORS = 5


def preview(
    config: ConfigFile = "config.yaml", overrides: Overrides = None, verbose: Verbose = 0, as_json: AsJson = False
) -> None:
    """Show in seconds how the corpus would be read: its files, some documents and tokens, and any warnings."""
    from tallyvec.api import previewing
    from tallyvec.config.file import load_config

    found = previewing.preview(load_config(config, overrides or ()))
    if as_json:
        print_json(asdict(found))
    else:
        _print_files(found)
        _print_sample(found)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    for error in found.errors[:_SHOWN_ERRORS]:
        say(f"Error: {error}")
    if len(found.errors) > _SHOWN_ERRORS:
        say(f"{len(found.errors) - _SHOWN_ERRORS:,} more files of the sample have errors.")
    if found.errors:
        raise typer.Exit(InputError.exit_code)


def _print_files(found: "Preview") -> None:
    print(f"{_counted(found.files, 'file')}, {format_size(found.bytes)}\n")
    rows = (
        (kind.files, format_size(kind.bytes), _format_of(kind), kind.encoding, kind.packing, kind.example)
        for kind in found.kinds
    )
    print_table(("files", "size", "format", "encoding", "packing", "such as"), rows, (2, 3, 4, 5))
    by_reason = defaultdict(list)
    for each in found.left_out:
        by_reason[each.reason].append(each.name)
    if by_reason:
        print()
    for reason, names in by_reason.items():
        more = f" and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else ""
        print(harmless(f"Left out {reason}: {', '.join(names[:_SHOWN_NAMES])}{more}"))


def _format_of(kind: "FilesOfAKind") -> str | None:
    return f"{kind.format}, by paragraphs" if kind.is_wrapped else kind.format


def _print_sample(found: "Preview") -> None:
    for document in found.documents:
        print(harmless(f"\n{document.file}\n  text:    {document.text}\n  tokens:  {' | '.join(document.tokens)}"))
        if found.slices_by:
            value = "has no value" if document.value is None else f"is {document.value!r}"
            print(harmless(f"  slice:   {document.slice or '(none)'}, as {found.slices_by} {value}"))
    if found.commonest:
        sample = f"{_counted(found.sampled_tokens, 'token')} from {_counted(found.sampled_files, 'file')}"
        print(f"\nThe commonest words in a sample of {sample}:")
        print(harmless("  " + ", ".join(f"{word} ({count:,})" for word, count in found.commonest)))
    if found.phrases:
        print(harmless(f"\nPhrases are not joined in these tokens. {found.phrases}"))


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


COMMANDS = (preview,)
