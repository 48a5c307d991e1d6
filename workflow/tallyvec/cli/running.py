"""Commands that make a run and look after its folder."""

import json
import os
from dataclasses import asdict
from importlib import resources
from typing import Annotated, Any

import typer

from tallyvec.cli.output import AsJson, Run, harmless, print_json, print_table, say
from tallyvec.errors import ConfigError
from tallyvec.sizes import format_size
from tallyvec.urls import is_url

ConfigFile = Annotated[str, typer.Argument(help="The YAML file that describes the run.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in svd.dims=100.")
]
Until = Annotated[
    str | None, typer.Option(metavar="STAGE", help="Stop after tokenize, vocab, count, reduce, ppmi, svd or vectors.")
]


def init(
    config: Annotated[str, typer.Argument(help="The file to write.")] = "config.yaml",
    corpus: Annotated[list[str] | None, typer.Option(help="A file, folder, glob or URL. Else: the sample.")] = None,
) -> None:
    """Write a commented config to start from."""
    path = os.path.join(config, "config.yaml") if os.path.isdir(config) or config.endswith("/") else config
    folder, text = os.path.dirname(path) or ".", (resources.files(__package__) / "template.yaml").read_text("utf-8")
    if corpus:
        paths = [
            p if is_url(p) or os.path.isabs(p) or p.startswith("~") else os.path.relpath(p, folder) for p in corpus
        ]
        source = next(line for line in text.splitlines() if line.startswith("  dataset:"))
        text = text.replace("runs/sample", "runs/first").replace("  dims: 100 ", "  dims: 300 ")
        text = text.replace(source, f"  paths: {json.dumps(paths, ensure_ascii=False)}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Give another name.") from None
    say(f"Wrote {path}. Edit it, then: tallyvec run {path}")


def run(
    config: ConfigFile = "config.yaml", overrides: Overrides = None, until: Until = None, as_json: AsJson = False
) -> None:
    """Run a config. What is already computed is reused, and an interrupted run goes on."""
    from tallyvec.config_file import load_config

    settings = load_config(config, overrides or ())
    from tallyvec.api.running import run_config

    model, reports = run_config(settings, until, client=None, shown=True)
    summary, output = model.summary, model.config["output"]
    if as_json:
        return print_json({"output": output, "stages": list(map(asdict, reports)), "summary": summary})
    rows: list[tuple[str, Any]] = [
        (key.replace("_", " "), summary[key]) for key in ("files", "documents", "tokens", "skipped_records")
    ]
    if "words" in summary:
        rows += [("words", summary["words"]), ("tokens covered", f"{summary['coverage']:.1%}")]
    if "dims" in summary:
        rows += [("dimensions", summary["dims"]), ("SVD accuracy", f"{100 * summary['accuracy']:.2g}%")]
    print_table((), rows)
    say(f"The result is in {output}")


def plan(
    config: ConfigFile = "config.yaml", overrides: Overrides = None, until: Until = None, as_json: AsJson = False
) -> None:
    """Show what a run would compute and reuse, and estimate its memory and disk."""
    from tallyvec.api import planning
    from tallyvec.config_file import load_config

    outline = planning.plan(load_config(config, overrides or ()), until)
    if as_json:
        return print_json(outline)
    size, sizes = outline["estimated"], ("task_memory", "disk", "scratch")
    print(
        f"files: {outline['files']:,}, text: about {format_size(outline['text_bytes'])}, shards: {outline['shards']:,}"
    )
    print(f"estimated: {size['tokens']:,} tokens, {size['words']:,} words, {size['cells']:,} non-zero counts")
    print(f"runs on: {outline['runs_on']}\n")
    rows = [
        [
            *(row.get(key) for key in ("name", "action", "tasks", "reused", "at_once")),
            *(format_size(row[key]) if key in row else None for key in sizes),
        ]
        for row in outline["stages"]
    ]
    print_table(("stage", "action", "tasks", "reused", "at once", "room each", "disk", "scratch"), rows, (0, 1))
    free = "" if outline["free_disk"] is None else f" ({format_size(outline['free_disk'])} free)"
    print(
        f"\nat the peak: about {format_size(outline['memory'])} of memory, {format_size(outline['disk'])} of disk{free}"
    )


def status(run: Run, as_json: AsJson = False) -> None:
    """Show each stage's progress, also during a run."""
    from tallyvec.model.opening import locate
    from tallyvec.store import lock, upkeep

    found = upkeep.status(locate(run))
    if as_json:
        return print_json(found)
    advice = {"running": f" ({lock.describe(found['holder'])})", "interrupted": ": run it again to go on"}
    print(harmless(f"The run of {found['started']} is {found['state']}{advice.get(found['state'], '')}.\n"))
    rows = (
        [*(s[key] for key in ("name", "state", "done", "tasks")), format_size(s["bytes"]), s["note"]]
        for s in found["stages"]
    )
    print_table(("stage", "state", "done", "tasks", "on disk", ""), rows, (0, 1, 5))


def verify(run: Run, as_json: AsJson = False) -> None:
    """Check every stored file, and mark the damaged ones for the next run to mend."""
    from tallyvec.model.opening import locate
    from tallyvec.store import upkeep

    found = upkeep.verify(locate(run))
    if as_json:
        print_json(found)
    else:
        for damage in found["damaged"]:
            print(f"damaged: {damage['file']} ({damage['reason']})")
        print(f"Checked {found['files']:,} files ({format_size(found['bytes'])}): {len(found['damaged']):,} damaged.")
    if found["damaged"]:
        say("Run the config again to recompute what is damaged.")
        raise typer.Exit(1)


def clean(run: Run, as_json: AsJson = False) -> None:
    """Free intermediate and outdated data. The result stays whole."""
    from tallyvec.model.opening import locate
    from tallyvec.store import upkeep

    freed = upkeep.clean(locate(run))
    if as_json:
        return print_json(freed)
    gone, kept = format_size(freed["freed_bytes"]), format_size(freed["kept_bytes"])
    print(f"Freed {gone} in {freed['files']:,} files; {kept} remain.")


COMMANDS = (init, run, plan, status, verify, clean)
