"""These commands inspect, check and clean a run folder."""

from typing import Annotated

import typer

from tallyvec.cli.options import AsJson, CsvFile, Overwrite, RunName, RunPath
from tallyvec.cli.output import escaped, print_json, print_message, print_table, save_dicts
from tallyvec.sizes import format_size

Drop = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Also delete the run of this name.")]
Outdated = Annotated[
    bool, typer.Option("--outdated", help="Free only what is outdated, and keep the tokens for the next update.")
]


def status(
    run: RunPath, name: RunName = None, csv: CsvFile = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """Show each stage's progress, also during a run, the named runs, and what `clean` would free."""
    from tallyvec.api import upkeep
    from tallyvec.api.unused_files import describe_freeable
    from tallyvec.model.opening import locate
    from tallyvec.store import lock

    found = upkeep.status(*locate(run, name=name))
    if csv:
        return save_dicts(csv, overwrite, found["stages"], as_json)
    if as_json:
        return print_json(found)
    if not found["stages"]:
        return print("The folder holds no run.")
    advice = {"running": f" ({lock.describe(found['holder'])})", "interrupted": ": run it again to go on"}
    title = f"The run {found['name']}" if found["name"] else "The run"
    print(escaped(f"{title} of {found['started']} is {found['state']}{advice.get(found['state'], '')}."))
    print(f"{escaped(found['refusal'])}\n" if found["refusal"] else "")
    rows = (
        [stage["name"], stage["state"], stage["done"], stage["tasks"], format_size(stage["bytes"]), stage["note"]]
        for stage in found["stages"]
    )
    print_table(("stage", "state", "done", "tasks", "on disk", ""), rows, (0, 1, 5))
    if found["named"]:
        print()
        print_table(("name", "state", "started"), (list(each.values()) for each in found["named"]), (0, 1, 2))
    if found["freeable_bytes"]:
        print(f"\n{describe_freeable(found['freeable_bytes'], found['outdated_bytes'])}")


def verify(run: RunPath, as_json: AsJson = False) -> None:
    """Check every stored file, and mark the damaged ones for the next run to compute again."""
    from tallyvec.api import upkeep
    from tallyvec.model.opening import locate

    found = upkeep.verify(locate(run)[0])
    if as_json:
        print_json(found)
    else:
        for damage in found["damaged"]:
            print(escaped(f"damaged: {damage['file']} ({damage['reason']})"))
        print(f"Checked {found['files']:,} files ({format_size(found['bytes'])}): {len(found['damaged']):,} damaged.")
    if found["damaged"]:
        print_message("Run the config again to recompute what is damaged.")
        raise typer.Exit(1)


def clean(run: RunPath, drop: Drop = None, outdated: Outdated = False, as_json: AsJson = False) -> None:
    """Delete intermediate and outdated data, and replaced models (NAME~). The result and the named runs are kept."""
    from tallyvec.api import upkeep
    from tallyvec.model.opening import locate

    freed = upkeep.clean(locate(run)[0], drop or (), outdated)
    if as_json:
        return print_json(freed)
    for name in freed["dropped"]:
        print(escaped(f"Dropped {name}."))
    kept = format_size(freed["kept_bytes"])
    print(f"Freed {format_size(freed['freed_bytes'])} in {freed['files']:,} files; {kept} remain.")
