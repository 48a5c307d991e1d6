"""The run, or the slice of it, that a command is about."""

from typing import Annotated, Any

import typer

import tallyvec

SliceName = Annotated[str | None, typer.Option("--slice", help="Use this slice alone, in place of the whole corpus.")]


def opened(run: str, name: str | None, slice_name: str | None) -> Any:
    model: Any = tallyvec.open(run, name=name)
    return model if slice_name is None else model.slice(slice_name)
