"""These commands place words on an axis between two sets of words, and test associations."""

from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.options import (
    AsJson,
    CsvFile,
    Overwrite,
    RunName,
    RunPath,
    Seed,
    SliceName,
    Unit,
    open_model,
    split_words,
)
from tallyvec.cli.output import print_json, print_message, print_rows, print_table, save_rows
from tallyvec.errors import ConfigError


def axis(
    run: RunPath,
    positive: Annotated[str, Argument(help="Put these words, such as she,her, at the positive end.")],
    negative: Annotated[str, Argument(help="Put these words, such as he,his, at the negative end.")],
    words: Annotated[list[str], Argument(help="Score these words.")],
    slice_name: SliceName = None,
    trend: Annotated[bool, Option("--trend", help="Follow the words through all slices.")] = False,
    plot: Annotated[str | None, Option(metavar="FILE", help="Draw that trend into a .png, .svg or .pdf file.")] = None,
    unit: Unit = None,
    name: RunName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Score words on the axis between two sets of words, with 95% intervals."""
    trend = trend or plot is not None
    if trend and slice_name is not None:
        raise ConfigError("--trend and --plot follow all the slices, and --slice names one. Remove one of them.")
    if plot is not None:
        from tallyvec.model.export.plots import picture_format, save_trend

        picture_format(plot)  # a wrong name, or a missing Matplotlib, is refused before the work
    found = open_model(run, name).axis(split_words(positive), split_words(negative))
    scored = split_words(*words)
    rows = found.trend(scored, unit=unit) if trend else found.project(scored, slice_name, unit=unit)
    if plot is not None:
        save_trend(rows, plot, overwrite, (found.positive, found.negative))
    if csv:
        return save_rows(csv, overwrite, rows[0]._fields, rows, as_json)
    print_rows(rows[0]._fields, rows, as_json, (0, 1) if trend else (0,))
    if any(row.score is None for row in rows):
        print_message("There is no score where the word, or one of the axis's, is too rare to have a vector.")
    if any(row.score is not None and row.low is None for row in rows):
        print_message(
            "An interval needs the word, and each of the axis's, in 5 units. It also needs the run's tokens or "
            "documents, which a saved or cleaned model may lack."
        )


def weat(
    run: RunPath,
    x: Annotated[str, Argument(help="Test these target words, such as nurse,teacher,clerk.")],
    y: Annotated[str, Argument(help="Compare them with these target words.")],
    a: Annotated[str, Argument(help="Test whether X is nearer than Y to these attribute words, such as she,her.")],
    b: Annotated[str, Argument(help="Contrast those with these attribute words, such as he,his.")],
    slice_name: SliceName = None,
    shuffles: Annotated[int, Option(min=1, help="Try this many splits of the targets, or all if fewer.")] = 99_999,
    seed: Seed = 0,
    name: RunName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Test the association of two sets of target words with two sets of attribute words (WEAT)."""
    found = open_model(run, name).weat(*map(split_words, (x, y, a, b)), slice=slice_name, shuffles=shuffles, seed=seed)
    if csv:
        return save_rows(csv, overwrite, found._fields, [found], as_json)
    if as_json:
        return print_json(found._asdict())
    print_table(("effect size", "p", "statistic"), [(found.effect_size, f"{found.p:.3g}", found.statistic)], ())
    print_message("p is one-sided. It comes from shuffling the target words, and not from resampling the documents.")
