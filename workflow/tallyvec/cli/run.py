"""These commands write a config, and plan or run it."""

import contextlib
import glob
import json
import os
from dataclasses import asdict
from importlib import resources
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tallyvec.cli.options import AsJson, ConfigFile, CsvFile, Overrides, Overwrite
from tallyvec.cli.output import print_json, print_message, print_table, save_dicts, save_rows
from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.sizes import format_size
from tallyvec.urls import is_url

if TYPE_CHECKING:
    from tallyvec.config.keys import Config

_CORPUS = "Read this file, folder, glob or URL. Repeat the option for more. The default is a built-in sample."
_UNTIL = (
    "Stop after this stage: tokenize, duplicates, phrases, vocab, count, reduce, ppmi, svd or vectors. "
    "With vectors.align_to, unaligned comes before vectors. "
    "A run with fields or slices also has documents, contexts and contextvectors. "
    "One with slices also has slices, slicecounts, sliceppmi, slicedocuments and usages."
)
_GRID = "Try these values of a key, as in count.window=2,5. Repeat the option for each key."
_EVALUATE = "Score each run on this file, or on wordsim353, simlex999 or google."

NewName = Annotated[str | None, Option("--name", help="Keep the run under this name.")]
Until = Annotated[str | None, Option(metavar="STAGE", help=_UNTIL)]


def init(
    config: Annotated[str, Argument(help="Write the config to this file.")] = "config.yaml",
    corpus: Annotated[list[str] | None, Option(help=_CORPUS)] = None,
) -> None:
    """Write a commented config to start from."""
    path = os.path.join(config, "config.yaml") if os.path.isdir(config) or config.endswith("/") else config
    folder = os.path.dirname(path) or "."
    text = (resources.files(__package__) / "template.yaml").read_text("utf-8")
    if corpus:
        paths = [_relative_to(folder, each) for each in corpus]
        source = next(line for line in text.splitlines() if line.startswith("  dataset:"))
        text = text.replace("runs/sample", "runs/first").replace("  dims: 100 ", "  dims: 300 ")
        text = text.replace(source, f"  paths: {json.dumps(paths, ensure_ascii=False)}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Give another name.") from None
    print_message(f"Wrote {path}. Edit it, then: tallyvec run {path}")
    if corpus and not any(map(is_url, corpus)):  # writing a config should not wait for a network
        _suggest_language(path)


def _suggest_language(path: str) -> None:
    from tallyvec.api.previewing import language_suggestions
    from tallyvec.config.file import load_config

    with contextlib.suppress(TallyvecError):  # the corpus may not exist yet, or may need settings of its own
        found = language_suggestions(load_config(path))
        if found is None:  # a table's text_field is not set yet, but its raw lines show the language too
            found = language_suggestions(load_config(path, ["corpus.format=text"]))
        for suggestion in found or ():
            print_message(f"Suggestion: {suggestion}")


def _relative_to(folder: str, path: str) -> str:
    """Return a path or a glob that is relative to the working directory as one that is relative to `folder`."""
    if is_url(path) or os.path.isabs(path) or path.startswith("~"):
        return path
    here = os.path.relpath(os.curdir, folder)
    if glob.has_magic(here) and not os.path.lexists(path):  # the working directory's name is no part of the pattern
        return os.path.join(glob.escape(here), path)
    return os.path.relpath(path, folder)


def run(
    config: ConfigFile = "config.yaml",
    overrides: Overrides = None,
    until: Until = None,
    name: NewName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Run a config. What is already computed is reused, and an interrupted run resumes."""
    from tallyvec.config.file import load_config

    settings = load_config(config, _with_name(overrides, name))
    from tallyvec.api.running import run_config

    model, reports = run_config(settings, until, client=None, shown=True)
    summary = model.summary
    output = model.config["output"]
    if csv:
        figures = [(key, value) for key, value in summary.items() if not isinstance(value, dict)]
        return save_rows(csv, overwrite, ("figure", "value"), figures, as_json)
    if as_json:
        return print_json({"output": output, "stages": list(map(asdict, reports)), "summary": summary})
    of_text = () if settings.corpus.counts else ("files", "documents", "tokens", "skipped_records")
    rows: list[tuple[str, Any]] = [(key.replace("_", " "), summary[key]) for key in of_text]
    if "duplicates" in summary["seconds"]:
        rows.append(("duplicates dropped", summary["duplicate_documents"]))
    if "words" in summary:
        rows.append(("words", summary["words"]))
        rows += [("tokens covered", f"{summary['coverage']:.1%}")] if of_text else []
    if "slices" in summary:
        rows.append(("slices", len(summary["slices"]["sizes"])))
        rows.append(("documents in no slice", summary["slices"]["unsliced"]["documents"]))
    if "dims" in summary:
        rows += [("dimensions", summary["dims"]), ("SVD accuracy", f"{100 * summary['accuracy']:.2g}%")]
    print_table((), rows)
    print_message(f"The result is in {output}" + (f", under the name {settings.name}" if settings.name else ""))
    _say_what_clean_frees(settings)


def _say_what_clean_frees(settings: "Config") -> None:
    from tallyvec.api.unused_files import describe_freeable, freeable
    from tallyvec.store.folder import Store
    from tallyvec.store.manifest import Manifest

    store = Store(settings.locate(settings.output), settings.storage_options)
    sizes = freeable(store, Manifest.read(store))
    if sizes["freeable_bytes"]:
        print_message(describe_freeable(**sizes))


def sweep(
    config: ConfigFile = "config.yaml",
    grid: Annotated[list[str] | None, Option(metavar="KEY=A,B", help=_GRID)] = None,
    evaluate: Annotated[list[str] | None, Option(metavar="SET", help=_EVALUATE)] = None,
    overrides: Overrides = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Run every combination of some settings as a named run, and score them."""
    from tallyvec.api.sweeping import sweep_config
    from tallyvec.config.file import split_grid

    values: dict[str, list[Any]] = {}
    for key, more in map(split_grid, grid or ()):
        values.setdefault(key, []).extend(more)
    results = sweep_config(config, overrides or (), values, evaluate or (), client=None, shown=True)
    if csv:
        rows = [
            {"name": each["name"]} | each["settings"] | each["scores"] | {"error": each.get("error")}
            for each in results
        ]
        save_dicts(csv, overwrite, rows, as_json)
    elif as_json:
        print_json(results)
    else:
        lines = ([result["name"], *result["scores"].values()] for result in results)
        print_table(("name", *results[0]["scores"]), lines)
    if any("error" in result for result in results):
        raise Exit(ConfigError.exit_code)


def plan(
    config: ConfigFile = "config.yaml",
    overrides: Overrides = None,
    until: Until = None,
    name: NewName = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show what a run would compute and reuse, and estimate its memory and disk."""
    from tallyvec.api import planning
    from tallyvec.config.file import load_config

    outline = planning.plan(load_config(config, _with_name(overrides, name)), until)
    if csv:
        stages = [{key: value for key, value in stage.items() if key != "traffic"} for stage in outline["stages"]]
        return save_dicts(csv, overwrite, stages, as_json)
    if as_json:
        return print_json(outline)
    size = outline["estimated"]
    if outline["shards"]:
        text = format_size(outline["text_bytes"])
        print(f"files: {outline['files']:,}, text: about {text}, shards: {outline['shards']:,}")
    print(f"estimated: {size['tokens']:,} tokens, {size['words']:,} words, {size['cells']:,} non-zero counts")
    print(f"runs on: {outline['runs_on']}\n")
    header = ("stage", "action", "tasks", "reused", "at once", "memory each", "disk", "scratch")
    print_table(header, map(_plan_row, outline["stages"]), (0, 1))
    if outline.get("may_reuse"):
        print("If the files hold the same text as in an earlier run, the later stages of that run are reused.")
    memory = format_size(outline["memory"])
    free = "" if outline["free_disk"] is None else f" ({format_size(outline['free_disk'])} free)"
    print(f"\nat the peak: about {memory} of memory, {format_size(outline['disk'])} of disk{free}")
    for stage in outline["stages"]:
        if traffic := stage.get("traffic"):
            print(f"{stage['name']}: {_describe_traffic(traffic)}")


def _describe_traffic(traffic: dict[str, int]) -> str:
    read, written, exchanged = (format_size(traffic[key]) for key in ("read", "written", "exchanged"))
    stored = f"reads about {read} and writes {written} in {traffic['requests']:,} requests"
    passed = f", and passes {exchanged} between workers" if traffic["exchanged"] else ""
    return f"{stored}{passed}, in {traffic['barriers']:,} rounds"


def _plan_row(stage: dict[str, Any]) -> list[Any]:
    figures = [stage.get(key) for key in ("name", "action", "tasks", "reused", "at_once")]
    sizes = [format_size(stage[key]) if key in stage else None for key in ("task_memory", "disk", "scratch")]
    return figures + sizes


def _with_name(overrides: list[str] | None, name: str | None) -> list[str]:
    named = [] if name is None else [f"name={json.dumps(name, ensure_ascii=False)}"]
    return [*(overrides or ()), *named]
