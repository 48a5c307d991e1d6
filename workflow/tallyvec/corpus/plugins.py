"""A user's own tokenizer: loading it, knowing when it has changed, and calling it."""

import functools
import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tallyvec.errors import ConfigError, InputError

Segment = Callable[[str], Iterable[str]]


def load_function(name: str, folder: str) -> tuple[Segment, list[str]]:
    """The function that `module:function` names, and what its results depend on."""
    module_name, _, attribute = name.partition(":")
    try:
        module = _load_module(module_name, folder)
        function: Any = functools.reduce(getattr, attribute.split("."), module)
    except Exception as error:
        raise ConfigError(
            f"tokenize.tokenizer: cannot load {name} ({type(error).__name__}: {error}). "
            "Install its module, or put it beside the config."
        ) from None
    if not callable(function):
        raise ConfigError(f"tokenize.tokenizer: {name} is not a function from a string to its tokens.")

    paths = {getattr(home, "__file__", None) for home in (module, inspect.getmodule(function))}
    contents = [Path(path).read_bytes() for path in sorted(filter(None, paths)) if Path(path).is_file()]
    contents.append(_outline(getattr(function, "__code__", None)).encode())  # one typed into a notebook has no file
    package = sys.modules.get(module_name.partition(".")[0])
    version = [str(getattr(package, "__version__", "")), *(hashlib.sha256(content).hexdigest() for content in contents)]
    return functools.partial(_call_checked, name, function), version


def _load_module(name: str, folder: str) -> types.ModuleType:
    if folder and folder not in sys.path:
        sys.path.append(folder)
    path = Path(folder, f"{name}.py")
    if folder and name != "__main__" and path.is_file():
        return _run_file(name, path, path.read_bytes())
    importlib.invalidate_caches()
    return importlib.import_module(name)


@functools.lru_cache(maxsize=1)
def _run_file(name: str, path: Path, source: bytes) -> types.ModuleType:
    """By its contents, because an import would give a long-lived process the file as it once was."""
    module = types.ModuleType(f"_tallyvec_tokenizer_{name}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _outline(value: Any) -> str:
    """Compiled code, as text that is the same in every process."""
    if isinstance(value, types.CodeType):
        return repr((value.co_code, value.co_names, list(map(_outline, value.co_consts))))
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


def _call_checked(name: str, function: Segment, line: str) -> list[str]:
    try:
        result = function(line)
        tokens = None if isinstance(result, str) else list(result)
    except OSError:
        raise  # may pass
    except Exception as error:
        raise InputError(
            f"tokenize.tokenizer: {name} raised {type(error).__name__}: {error}, on the line {line[:80]!r}. Mend it."
        ) from None
    if tokens is None or not all(isinstance(token, str) for token in tokens):
        raise ConfigError(f"tokenize.tokenizer: {name} must return a list of strings, but gave {result!r:.80}.")
    return tokens
