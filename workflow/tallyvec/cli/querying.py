"""Commands that ask a finished run about words."""

from collections.abc import Sequence
from typing import Annotated

import typer

from tallyvec.cli.opening import SliceName, opened
from tallyvec.cli.output import AsJson, Name, Run, TopN, print_json, print_table, say

Space = Annotated[
    str,
    typer.Option(metavar="vectors|ppmi|counts", help="Compare the dense vectors, or the rows of PPMI or of counts."),
]
Restrict = Annotated[int | None, typer.Option(min=1, help="Use only this many of the most frequent words.")]
_PMI_STEPS = {"total": "total", "pmi": "PMI = log2(count * total / marginals)"}
_ROOT_STEPS = {"root": "root = sqrt(count) / marginals**0.25"}


def _print_ranking(ranking: Sequence[tuple[str, float]], score: str, as_json: bool) -> None:
    if as_json:
        return print_json([{"word": word, score: value} for word, value in ranking])
    print_table(("word", score), ranking)


def neighbors(
    run: Run,
    word: str,
    topn: TopN = 10,
    space: Space = "vectors",
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """List the words nearest to a word."""
    ranking = opened(run, name, slice_name).most_similar(word, topn=topn, space=space, restrict_vocab=restrict_vocab)
    _print_ranking(ranking, "cosine", as_json)


def similarity(
    run: Run,
    first: str,
    second: str,
    space: Space = "vectors",
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Print the cosine of two words."""
    cosine = opened(run, name, slice_name).similarity(first, second, space=space)
    if not cosine and space == "vectors":
        from tallyvec.model.search.neighbors import ORTHOGONAL_VECTORS

        say(f"The two vectors are orthogonal. {ORTHOGONAL_VECTORS}")
    if as_json:
        return print_json({"words": [first, second], "cosine": cosine})
    print(f"{cosine:.4f}")


def analogy(
    run: Run,
    a: str,
    b: str,
    c: str,
    method: Annotated[str, typer.Option(metavar="3cosadd|3cosmul", help="How to combine the cosines.")] = "3cosadd",
    topn: TopN = 10,
    space: Space = "vectors",
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """A is to B as C is to what?"""
    ranking = opened(run, name, slice_name).analogy(
        a, b, c, topn, method=method, space=space, restrict_vocab=restrict_vocab
    )
    _print_ranking(ranking, "score", as_json)


def pair(
    run: Run,
    word: str,
    context: str,
    topn: TopN = 10,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Show the working from two words' count to their PPMI (or root), and the contexts that they share."""
    working = opened(run, name, slice_name).pair(word, context, topn=topn)
    if as_json:
        return print_json(working)
    word = working["word"]
    context = working["context"]
    adjusted = working["adjusted"]
    labels = {
        "count": f"count of {context} around {word}",
        "row_sum": f"marginal of {word}",
        "column_sum": f"marginal of {context}",
    }
    is_root = working["transform"] == "root"
    labels |= _ROOT_STEPS if is_root else _PMI_STEPS
    columns = {"as counted": working} | ({"as adjusted": adjusted} if adjusted else {})
    rows = [[label, *(column[key] for column in columns.values())] for key, label in labels.items()]
    if not is_root:
        plain_ppmi = [max(0.0, working["pmi"] or 0)] if adjusted else []
        rows.append(["PPMI", *plain_ppmi, working["ppmi"]])
    print_table(("", *columns), rows)
    cell = "root" if is_root else "PPMI"
    if adjusted:
        unused = ("transform", "shift") if is_root else ("transform",)
        used = {key: value for key, value in adjusted["settings"].items() if key not in unused}
        settings = ", ".join(f"{key}: {'null' if value is None else value}" for key, value in used.items())
        print(f"\nThe run's {cell} matrix is adjusted by {settings}.")
    print()
    shared = ([found["context"], *found["ppmi"]] for found in working["shared_contexts"])
    print_table(("shared context", f"{cell} with {word}", f"{cell} with {context}"), shared)


def evaluate(
    run: Run,
    datasets: Annotated[
        list[str] | None, typer.Argument(help="Files, or wordsim353, simlex999, google. Default: those three.")
    ] = None,
    restrict_vocab: Restrict = None,
    slice_name: SliceName = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Score the vectors on word pairs and analogies."""
    from tallyvec.model.evaluation.scores import GENSIM_SETS

    model = opened(run, name, slice_name)
    results = [model.evaluate(dataset, restrict_vocab=restrict_vocab) for dataset in datasets or GENSIM_SETS]
    if as_json:
        return print_json(results)
    rows = (
        [r["dataset"], measure, r[measure], f"{r['covered']:,} of {r['items']:,}", f"{r['coverage']:.1%}", r["words"]]
        for r in results
        for measure in ("spearman", "3cosadd", "3cosmul")
        if measure in r
    )
    print_table(("set", "measure", "score", "covered", "coverage", "words used"), rows, (0, 1))


COMMANDS = (neighbors, similarity, analogy, pair, evaluate)
