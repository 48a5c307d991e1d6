"""These commands search a run's tokenized text."""

from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.options import AsJson, CsvFile, Overwrite, RunName, RunPath, Seed, SliceName, open_model
from tallyvec.cli.output import field_text, plural, print_json, print_message, print_table, save_rows
from tallyvec.errors import ConfigError
from tallyvec.results import Dispersion, Hit

_PAGE = 20  # hits
_FIELD_WIDTH = 30  # characters
_TOPN = f"Show this many hits, from the first on. The default is {_PAGE}, or all with --csv."


def concordance(
    run: RunPath,
    word: Annotated[str, Argument(help="Look up this word or phrase. * stands for any letters, as in 'energ*'.")],
    other: Annotated[str | None, Argument(help="Show only where this word is in the first one's window.")] = None,
    topn: Annotated[int | None, Option("--topn", "-n", min=1, help=_TOPN)] = None,
    every: Annotated[bool, Option("--all", help="Show every hit.")] = False,
    sample: Annotated[int | None, Option(min=1, help="Show this many hits, drawn at random from all.")] = None,
    seed: Seed = 0,
    width: Annotated[int, Option(min=0, help="Show this many tokens of context on each side.")] = 6,
    sort: Annotated[str | None, Option(help="Sort all hits by their left or right context.")] = None,
    tokens: Annotated[bool, Option("--tokens", help="Show the tokens only, and read no corpus file.")] = False,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Show a word, a phrase, or two words that occur together, in context, with the file, line and fields."""
    choices = [flag for flag, value in (("-n", topn), ("--all", every), ("--sample", sample)) if value]
    if len(choices) > 1:
        raise ConfigError(f"{' and '.join(choices)} each say which hits to give. Keep one.")
    found = open_model(run, name).iter_concordance(
        word, other, width=width, slice=slice_name, sort=sort, written=not tokens
    )
    hits = found.select(topn if choices or csv else _PAGE, sample, seed, brackets=not (csv or as_json))
    if csv:
        return save_rows(csv, overwrite, found.columns, hits, as_json)
    if as_json:
        print("[", end="")
        for number, hit in enumerate(hits):  # one at a time, as they may not fit in memory
            print(",\n" if number else "", end="")
            print_json(hit._asdict(), end="")
        print("]")
        if not choices and (total := found.total(quick=True)) not in range(_PAGE + 1):
            print_message(_how_many(_PAGE, total, is_sample=False))
        return None
    if shown := print_table((), map(_row, hits), text_columns=range(1, len(found.columns)), batch=5000):
        print()
    spread = found.quick_dispersion() if shown else None
    print(_how_many(shown, found.total(quick=True), is_sample=bool(sample)))
    if spread:
        documents = plural(spread.documents, "document")
        print(f"In {documents} ({spread.share:.1%}), with a dispersion (DP) of {spread.dp:.3f}.")
    elif count := found.pair_count():
        print(f"The pair's count, which is the sum of all the hits' weights, is {round(count, 3):,.15g}.")


def _row(hit: Hit) -> list[str]:
    text = [hit.left, hit.word, hit.right]
    if hit.written_word is not None:
        text = [(each or "").strip() for each in (hit.written_left, hit.written_word, hit.written_right)]
    place = f"{hit.file}:{hit.line}" if hit.line else ""
    if hit.record:
        place = f"{hit.file}, record {hit.record}" if hit.file else f"record {hit.record}"
    fields = list(map(_short_field, hit[len(Hit._fields) :]))
    return [*text, place, *fields, "" if hit.slice in fields else hit.slice or ""]


def _short_field(value: object) -> str:
    text = field_text(value)
    return text if len(text) <= _FIELD_WIDTH else f"{text[: _FIELD_WIDTH - 1]}…"


def _how_many(shown: int, total: int | None, is_sample: bool) -> str:
    if total == shown:
        return f"{plural(shown, 'hit')}." if shown else "No hits."
    some = f"A sample of {shown:,}" if is_sample else f"The first {shown:,}"
    return f"{some} {'hits' if total is None else f'of {total:,} hits'}. --all gives every one."


def dispersion(
    run: RunPath,
    words: Annotated[list[str], Argument(help="Look up these words.")],
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Show how many documents hold each word, and how evenly: DP is 0 for an even spread, and near 1 for one place."""
    found = open_model(run, name).dispersion(words, slice=slice_name)
    if csv:
        return save_rows(csv, overwrite, Dispersion._fields, found, as_json)
    if as_json:
        return print_json([each._asdict() for each in found])
    rows = ([each.word, each.count, each.documents, f"{each.share:.1%}", each.dp] for each in found)
    print_table(("word", "count", "documents", "of all", "DP"), rows)
