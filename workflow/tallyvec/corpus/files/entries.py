"""Which entry of `corpus.paths` gives a file its settings, where several hold it."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tallyvec.config.keys import Config
from tallyvec.corpus.files.listing import Listing
from tallyvec.corpus.files.selection import has_wildcard, steps_of
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import ConfigError
from tallyvec.urls import redact


class _Rank(NamedTuple):
    """Of two entries, the greater is the more specific."""

    names_the_file: bool
    has_settings: bool
    nearness: int  # less by one for each step from the entry's folder down to the file
    spelled_out: int  # the characters of its pattern below that folder, but for * and ?


class _Claim(NamedTuple):
    rank: _Rank
    path: str
    overrides: tuple[tuple[str, Any], ...]


def merged_files(config: Config, listings: Sequence[Listing]) -> list[SourceFile]:
    """Each file once, in order of name. There is a listing for each entry."""
    files: dict[str, SourceFile] = {}
    for listing in listings:
        for address, found in listing.found.items():
            files.setdefault(address, found.file)
    for address, claims in _claims(config, listings).items():
        files[address] = replace(files[address], overrides=_winner(claims, files[address]).overrides)
    return sorted(files.values(), key=lambda file: file.name)


def _claims(config: Config, listings: Sequence[Listing]) -> dict[str, list[_Claim]]:
    """By address, for the files that any entry has settings for."""
    entries = [(entry.path, entry.overrides) for entry in config.corpus.entries]
    claims: dict[str, list[_Claim]] = {}
    for (_, overrides), listing in zip(entries, listings, strict=True):
        if overrides:
            claims.update((address, []) for address in listing.found)
    for (path, overrides), listing in zip(entries, listings, strict=True):
        spelled_out = _spelled_out(path)
        for address, found in listing.found.items():
            if address in claims:
                rank = _Rank(not found.below, bool(overrides), -len(found.below), spelled_out if found.below else 0)
                claims[address].append(_Claim(rank, path, overrides))
    return claims


def _spelled_out(path: str) -> int:
    steps = itertools.dropwhile(lambda step: not has_wildcard(step), steps_of(path))
    return sum(character not in "*?" for step in steps for character in step)


def _winner(claims: Sequence[_Claim], file: SourceFile) -> _Claim:
    best = max(claims, key=lambda claim: claim.rank)
    for rival in claims:
        if rival.rank == best.rank and rival.overrides != best.overrides:
            raise ConfigError(
                f"corpus.paths: {redact(best.path)} and {redact(rival.path)} give {file.name} different settings, "
                "and neither is the more specific. Give the file one entry of its own."
            )
    return best
