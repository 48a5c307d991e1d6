"""The built-in corpora that `corpus.dataset` names are kept as text files in the user's cache."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import logging
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from tallyvec.errors import InputError, StorageError

logger = logging.getLogger(__name__)

PTB_URL = "https://raw.githubusercontent.com/tomsercu/lstm/master/data/ptb.train.txt"
PTB_SHA256 = "fcea919f6cf83f35d4d00c6cbf08040d13d4155226340912e2fef9c9c4102cbf"

_SAMPLE_PACKAGES = ("numpy", "scipy", "dask")
_FEWEST_PROSE_WORDS = 5
_PLAIN_WORD_SHARE = 0.7  # a paragraph with fewer is code or formulas
_NOT_PROSE_FOLDERS = {"test", "tests", "idle_test", "site-packages", "dist-packages", "__pycache__"}
_NOT_PROSE_LINE = re.compile(r"\s*(>>>|\.\.\.|\.\. |[-=~*+|]{3,}|[\w*, ]+ : )")


def cache_folder() -> Path:
    return Path(os.environ.get("TALLYVEC_CACHE") or platformdirs.user_cache_dir("tallyvec"))


def dataset_file(name: str) -> Path:
    """Return the path of a built-in corpus, which is downloaded or generated on first use."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        return {"sample": _sample, "ptb": _ptb}[name]()
    except OSError as error:
        cause = f"Cannot keep the data set {name} in {cache_folder()}: {error.strerror}"
        raise StorageError(f"{cause}. Set TALLYVEC_CACHE to a folder that you can write.") from None


def _ptb() -> Path:
    path = cache_folder() / "ptb.train.txt"
    remedy = f"Get {PTB_URL} (sha256 {PTB_SHA256}) and put it at {path}"
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != PTB_SHA256:
            raise InputError(f"{path} is not the Penn Treebank training file: its hash differs. {remedy}")
        return path
    import pooch

    logger.info("Downloading %s, since %s is not there yet", PTB_URL, path)
    try:
        pooch.retrieve(PTB_URL, f"sha256:{PTB_SHA256}", path.name, path.parent, downloader=pooch.HTTPDownloader())
    except ValueError:
        raise InputError(f"dataset: ptb was downloaded, but its hash is wrong. {remedy}") from None
    except OSError as error:
        raise InputError(f"dataset: ptb cannot be downloaded ({type(error).__name__}). {remedy}") from None
    return path


def _sample() -> Path:
    versions = [sys.version.split()[0], *map(importlib.metadata.version, _SAMPLE_PACKAGES)]
    path = cache_folder() / f"sample-{'-'.join(versions)}.txt"
    if not path.exists():
        logger.info("Gathering the sample corpus from docstrings, since %s is not there yet", path)
        specs = map(importlib.util.find_spec, _SAMPLE_PACKAGES)
        roots = [sysconfig.get_path("stdlib"), *(os.path.dirname(s.origin) for s in specs if s and s.origin)]
        paragraphs = dict.fromkeys(text for root in roots for doc in _docstrings(root) for text in _prose(doc))
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text("".join(f"{text}\n" for text in paragraphs), "utf-8", errors="replace")
        partial.replace(path)
    return path


def _docstrings(root: str) -> Iterator[str]:
    """Yield the docstrings of the source files below a folder, without importing them."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - _NOT_PROSE_FOLDERS)
        for name in sorted(name for name in names if name.endswith(".py")):
            try:
                with warnings.catch_warnings(action="ignore"):
                    nodes: list[ast.AST] = [ast.parse(Path(folder, name).read_bytes())]
            except (SyntaxError, ValueError, OSError):
                continue
            for node in nodes:
                if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                    nodes.extend(node.body)
                    yield ast.get_docstring(node) or ""


def _prose(docstring: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", docstring):
        words = " ".join(line for line in paragraph.splitlines() if not _NOT_PROSE_LINE.match(line)).split()
        plain = sum(word.strip(".,;:()`'\"").isalpha() for word in words)
        if ">>>" not in paragraph and len(words) >= _FEWEST_PROSE_WORDS and plain >= _PLAIN_WORD_SHARE * len(words):
            yield " ".join(word for word in words if word.isprintable())
