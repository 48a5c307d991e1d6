"""Most options of `compute.cluster` pass through to dask-jobqueue. They may be secret, so no message quotes a value."""

import inspect
import os
from collections.abc import Collection, Mapping
from typing import Any

from distributed import Scheduler

from tallyvec.config.keys import ClusterConfig
from tallyvec.config.suggestions import closest
from tallyvec.errors import ConfigError

_CLUSTER_OPTIONS = ("scheduler_options", "shared_temp_directory", "security")  # the others are a job's
_SET_HERE = ("self", "scheduler", "name", "protocol", "security", "loop")
_INSTEAD = {
    "n_workers": "jobs",
    "name": "job_name",
    "host": "scheduler_options.host",
    "dashboard_address": "scheduler_options.dashboard_address",
    "partition": "queue",
    "extra": "worker_extra_args",
}
_INTEGERS = ("job_cpu", "ncpus", "mem")
_BOOLEANS = ("nanny", "use_stdin", "security")
_PATHS = ("log_directory", "shared_temp_directory", "python")
_LISTS = (
    "worker_extra_args",
    "job_extra_directives",
    "job_directives_skip",
    "job_script_prologue",
    "submit_command_extra",
    "cancel_command_extra",
)


def checked_options(cluster: ClusterConfig, job_class: type) -> dict[str, Any]:
    """Check the options, and convert them from the config's text to the types that dask-jobqueue expects."""
    given = cluster.options | {"walltime": cluster.walltime}
    given = {key.replace("-", "_"): value for key, value in given.items() if value is not None}
    known = _parameters(job_class) - {"extra"}  # a former name of worker_extra_args, which ours would hide
    if "walltime" in given and "walltime" not in known:
        raise ConfigError(f"compute.cluster.walltime: {cluster.kind} has none. Use job_extra_directives.")
    _refuse_unknown(given, {*known, *_CLUSTER_OPTIONS, *ClusterConfig.model_fields}, "compute.cluster", _INSTEAD)
    return {key: _typed(key, value) for key, value in given.items()}


def _parameters(kind: type) -> set[str]:
    """Return the names of the arguments that a class and its bases from the same library take."""
    own = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == kind.__module__.partition(".")[0]]
    parameters = [each for base in own for each in inspect.signature(base).parameters.values()]
    return {each.name for each in parameters if each.kind != each.VAR_KEYWORD}.difference(_SET_HERE)


def _refuse_unknown(given: Collection[str], known: set[str], section: str, instead: Mapping[str, str]) -> None:
    for key in given:
        if key in known:
            continue
        nearest = instead.get(key) or closest(key, sorted(known))
        remedy = f"Did you mean {section}.{nearest}?" if nearest else "See docs/clusters.md."
        raise ConfigError(f"unknown key {section}.{key}. {remedy}")


def _typed(key: str, value: Any) -> Any:
    if key in _LISTS and not isinstance(value, Mapping):  # HTCondor's directives are a mapping
        return list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
    if key in _INTEGERS and not isinstance(_scalar(value), int):
        raise ConfigError(f"compute.cluster.{key}: must be a whole number.")
    if key in _BOOLEANS and not isinstance(_scalar(value), bool):
        raise ConfigError(f"compute.cluster.{key}: must be true or false.")
    if key in _PATHS and not isinstance(value, str | os.PathLike):
        raise ConfigError(f"compute.cluster.{key}: must be one path.")
    if key == "scheduler_options":
        if not isinstance(value, Mapping):
            raise ConfigError("compute.cluster.scheduler_options is a section: put keys such as `host:` under it.")
        _refuse_unknown(value, _parameters(Scheduler), "compute.cluster.scheduler_options", {})
        return {name: _scalar(each) for name, each in value.items()}
    return _scalar(value) if key in (*_INTEGERS, *_BOOLEANS) else value


def _scalar(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return int(value) if value.isdecimal() else {"true": True, "false": False}.get(value.lower(), value)
