"""These commands query a finished run's vectors and counts."""

from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from tallyvec.cli.options import (
    MEASURES,
    AsJson,
    CsvFile,
    Overwrite,
    RunName,
    RunPath,
    SliceName,
    Top10,
    Top20,
    Word,
    open_model,
    row_limit,
)
from tallyvec.cli.output import print_json, print_message, print_rows, print_table, save_dicts, save_rows
from tallyvec.results import Collocate, Collocation

_MARGINALS = "Take a word's frequency from the matrix, or from the corpus's tokens as Sketch Engine's logDice does."
_SETS = "Score on these files, or on wordsim353, simlex999 or google. The default is those three."

SpaceName = Annotated[str, Option(metavar="vectors|ppmi|counts", help="Compare vectors, or rows of PPMI or counts.")]
Restrict = Annotated[int | None, Option(min=1, help="Use only this many of the most frequent words.")]
MeasureName = Annotated[str, Option(help=f"Rank by this measure: {MEASURES}.")]
MinCount = Annotated[float, Option(min=0, help="Leave out pairs with a lower count than this.")]
Marginals = Annotated[str, Option(metavar="matrix|tokens", help=_MARGINALS)]


def neighbors(
    run: RunPath,
    word: Word,
    topn: Top10 = None,
    space: SpaceName = "vectors",
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """List the words nearest to a word."""
    model = open_model(run, name, slice_name)
    topn = row_limit(topn, 10, csv) or len(model.words)
    ranking = model.most_similar(word, topn=topn, space=space, restrict_vocab=restrict_vocab)
    if csv:
        return save_rows(csv, overwrite, ("word", "cosine"), ranking, as_json)
    _print_ranking(ranking, "cosine", as_json)


def similarity(
    run: RunPath,
    first: Word,
    second: Annotated[str, Argument(help="Compare it with this word.")],
    space: SpaceName = "vectors",
    slice_name: SliceName = None,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Print the cosine of two words."""
    cosine = open_model(run, name, slice_name).similarity(first, second, space=space)
    if not cosine and space == "vectors":
        print_message(
            "The two vectors are orthogonal. That happens in a very small corpus, where the SVD keeps nearly every "
            "dimension. Compare the rows of counts with --space counts, or lower svd.dims."
        )
    if as_json:
        return print_json({"words": [first, second], "cosine": cosine})
    print(f"{cosine:.4f}")


def analogy(
    run: RunPath,
    a: Annotated[str, Argument(help="The example starts from this word, such as man.")],
    b: Annotated[str, Argument(help="The example leads to this word, such as king.")],
    c: Annotated[str, Argument(help="The question starts from this word, such as woman.")],
    method: Annotated[str, Option(metavar="3cosadd|3cosmul", help="Add the cosines, or multiply them.")] = "3cosadd",
    topn: Top10 = None,
    space: SpaceName = "vectors",
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """List the words that are to C as B is to A."""
    model = open_model(run, name, slice_name)
    topn = row_limit(topn, 10, csv) or len(model.words)
    ranking = model.analogy(a, b, c, topn, method=method, space=space, restrict_vocab=restrict_vocab)
    if csv:
        return save_rows(csv, overwrite, ("word", "score"), ranking, as_json)
    _print_ranking(ranking, "score", as_json)


def _print_ranking(ranking: Sequence[tuple[str, float]], score: str, as_json: bool) -> None:
    if as_json:
        return print_json([{"word": word, score: value} for word, value in ranking])
    print_table(("word", score), ranking)


def evaluate(
    run: RunPath,
    datasets: Annotated[list[str] | None, Argument(help=_SETS)] = None,
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Score the vectors on rated word pairs and on analogies."""
    model = open_model(run, name, slice_name)
    datasets = datasets or ["wordsim353", "simlex999", "google"]
    results = [model.evaluate(dataset, restrict_vocab=restrict_vocab) for dataset in datasets]
    if csv:
        scores = [{key: value for key, value in result.items() if key != "sections"} for result in results]
        return save_dicts(csv, overwrite, scores, as_json)
    if as_json:
        return print_json(results)
    rows = (
        [r["dataset"], measure, r[measure], f"{r['covered']:,} of {r['items']:,}", f"{r['coverage']:.1%}", r["words"]]
        for r in results
        for measure in ("spearman", "3cosadd", "3cosmul")
        if measure in r
    )
    print_table(("set", "measure", "score", "covered", "coverage", "words used"), rows, (0, 1))


def collocates(
    run: RunPath,
    word: Word,
    measure: MeasureName = "logdice",
    min_count: MinCount = 0,
    marginals: Marginals = "matrix",
    topn: Top20 = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Rank the words that occur around a word."""
    model = open_model(run, name, slice_name)
    found = model.collocates(word, measure, min_count=min_count, topn=row_limit(topn, 20, csv), marginals=marginals)
    if csv:
        return save_rows(csv, overwrite, Collocate._fields, found, as_json)
    print_rows(("word", measure, "count", "expected"), found, as_json)


def collocations(
    run: RunPath,
    measure: MeasureName = "logdice",
    min_count: MinCount = 0,
    marginals: Marginals = "matrix",
    topn: Top20 = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Rank all the pairs of words that occur together more often than expected."""
    model = open_model(run, name, slice_name)
    if topn := row_limit(topn, 20, csv):
        found = model.collocations(measure, min_count=min_count, topn=topn, marginals=marginals)
    else:
        found = model.iter_collocations(measure, min_count=min_count, marginals=marginals)
    if csv:
        return save_rows(csv, overwrite, Collocation._fields, found, as_json)
    print_rows(("first", "second", measure, "count", "expected"), found, as_json, (0, 1))


def pair(
    run: RunPath,
    word: Word,
    context: Annotated[str, Argument(help="Take this word as its context.")],
    topn: Top10 = None,
    slice_name: SliceName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    name: RunName = None,
    as_json: AsJson = False,
) -> None:
    """Show each step from two words' count to their PPMI (or root), and the contexts that they share.

    --csv writes those contexts.
    """
    model = open_model(run, name, slice_name)
    steps = model.pair(word, context, topn=row_limit(topn, 10, csv) or len(model.words))
    word, context, adjusted = steps["word"], steps["context"], steps["adjusted"]
    cell = "root" if steps["transform"] == "root" else "PPMI"
    header = ("shared context", f"{cell} with {word}", f"{cell} with {context}")
    shared = ([found["context"], *found["ppmi"]] for found in steps["shared_contexts"])
    if csv:
        return save_rows(csv, overwrite, header, shared, as_json)
    if as_json:
        return print_json(steps)
    labels = {"count": f"count of {context} around {word}"}
    labels |= {"row_sum": f"marginal of {word}", "column_sum": f"marginal of {context}"}
    if cell == "root":
        labels |= {"root": "root = sqrt(count) / marginals**0.25"}
    else:
        labels |= {"total": "total", "pmi": "PMI = log2(count * total / marginals)"}
    columns = {"as counted": steps} | ({"as adjusted": adjusted} if adjusted else {})
    rows = [[label, *(column[key] for column in columns.values())] for key, label in labels.items()]
    if cell == "PPMI":
        unadjusted = [max(0.0, steps["pmi"] or 0)] if adjusted else []
        rows.append(["PPMI", *unadjusted, steps["ppmi"]])
    print_table(("", *columns), rows)
    if adjusted:
        unused = ("transform", "shift") if cell == "root" else ("transform",)
        used = {key: "null" if value is None else value for key, value in adjusted["settings"].items()}
        settings = ", ".join(f"{key}: {value}" for key, value in used.items() if key not in unused)
        print(f"\nThe run's {cell} matrix is adjusted by {settings}.")
    print()
    print_table(header, shared)
