"""The settings of a run, their defaults and their presets. docs/config.md describes each key."""

import codecs
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from tallyvec.sizes import MB, parse_size
from tallyvec.urls import is_url, redact

MAX_WINDOW = 1000
TOKENIZERS = ("words", "whitespace", "korean", "japanese", "chinese")

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "textbook": {
        "tokenize": {"punctuation": "keep"},
        "vocab": {"min_count": 1},
        "count": {"window": 2, "weighting": "flat"},
        "ppmi": {"downsample": None},
        "svd": {"dims": 100},
        "vectors": {"power": 0},
    },
    "levy2015": {
        "vocab": {"min_count": 100},
        "count": {"window": 2, "weighting": "linear"},
        "ppmi": {"downsample": 1e-5, "smoothing": 0.75},
        "svd": {"dims": 500},
    },
}
DATASET_READINGS: dict[str, dict[str, dict[str, Any]]] = {
    "ptb": {
        "corpus": {"document": "file"},
        "tokenize": {"tokenizer": "whitespace", "lowercase": False, "line_end_token": "<eos>"},
    },
}


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and re.search(r"\d\s*[smh]|:", value):
        raise ValueError("must be a number of seconds, without a unit, such as 300")
    return value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE][-+]?\d+", value):
        return float(value)  # so that 1e5 can be a whole number
    return value


def _size(value: Any) -> Any:
    return parse_size(value) if isinstance(value, str) else _number(value)


def _auto(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() == "auto" else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _path(value: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, str) and not os.path.exists(value):
        if not value.strip():
            raise ValueError("must not be empty")
        if re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", value):
            raise ValueError("holds a control character; write a Windows path in 'single quotes', or with /")
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]", value):
            raise ValueError("names a Windows drive, and this machine has none; give a path on this machine")
    return value


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike) else value


def _both_sides(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError("must be a number, or [left, right]")
    return value


def _stopwords(value: Any) -> Any:
    value = _path(value)
    if isinstance(value, list | tuple | set | frozenset) and all(isinstance(word, str) for word in value):
        return sorted(value)
    if value is None or isinstance(value, str):
        return value
    raise ValueError("must be a list of words, or the path of a file with a word a line")


def _encoding(name: str) -> str:
    if name.lower() == "auto":
        return "auto"
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("must be auto or an encoding such as utf-8, cp949, shift_jis or latin-1") from None
    return codecs.lookup(name).name


def _walltime(value: Any) -> Any:
    if isinstance(value, int | float):  # other readers of YAML make 14400 of 4:00:00, which SLURM takes for minutes
        raise ValueError('must be text in quotes, such as "04:00:00"')
    return value


def _must(test: Callable[[Any], object], message: str) -> AfterValidator:
    def check(value: Any) -> Any:
        if not test(value):
            raise ValueError(message)
        return value

    return AfterValidator(check)


def _is_tokenizer(name: str) -> bool:
    return name in TOKENIZERS or re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name) is not None


Choice = BeforeValidator(_lower)
Auto = BeforeValidator(_auto)  # `auto` is held as None
Whole = Annotated[int, BeforeValidator(_number), Field(ge=0, lt=2**63)]
Positive = Annotated[Whole, Field(ge=1)]
Real = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]
Seconds = Annotated[Real, BeforeValidator(_seconds)]
Size = Annotated[int, BeforeValidator(_size), Field(ge=1)]
Location = Annotated[str, BeforeValidator(_path)]
Side = Annotated[Whole, Field(le=MAX_WINDOW)]
Token = Annotated[str, _must(lambda token: token.split() == [token] and len(token) < 100, "must be one short token")]
Name = Annotated[str, _must(lambda name: name.strip() and name.isprintable(), "must be one line of text")]
FormatName = Annotated[
    Literal[
        "auto", "text", "jsonl", "json", "csv", "parquet", "arrow",
        "mediawiki", "wikiextractor", "wet", "html", "conllu", "subtitles",
    ],
    Choice,
]  # fmt: skip
FieldName = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Delimiter = Annotated[
    str,
    BeforeValidator(lambda value: "\t" if value in ("tab", "\\t") else value),
    _must(lambda value: len(value) == 1 and value not in '"\r\n', "must be auto, tab or one character"),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


class CorpusConfig(Section):
    paths: Annotated[list[Location], BeforeValidator(_listed)] = []
    dataset: Annotated[Literal["sample", "ptb"] | None, Choice] = None
    counts: Location | None = None
    words: Location | None = None
    format: FormatName = "auto"
    text_field: FieldName = "text"
    header: bool = True
    strip: Annotated[list[Annotated[Literal["html", "urls"], Choice]], BeforeValidator(_listed)] = []
    document: Annotated[Literal["line", "paragraph", "file"], Choice] = "line"
    encoding: Annotated[str, AfterValidator(_encoding)] = "auto"
    delimiter: Annotated[Delimiter | None, Auto] = None
    quotes: bool = True
    on_bad_record: Annotated[Literal["error", "skip"], Choice] = "error"
    max_record_size: Size = 16 * MB
    shard_size: Annotated[Size | None, Auto] = None
    storage_options: dict[str, Any] | None = Field(None, repr=False, exclude=True)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.counts) != bool(self.words):
            raise ValueError("corpus.counts (a matrix) and corpus.words (its words, in order) need each other")
        if sum(map(bool, (self.paths, self.dataset, self.counts))) != 1:
            raise ValueError(
                "give either corpus.paths (files, folders, globs, URLs), corpus.dataset (sample, ptb) or corpus.counts"
            )
        return self


class TokenizeConfig(Section):
    tokenizer: Annotated[str, _must(_is_tokenizer, f"must be {', '.join(TOKENIZERS)} or module:function")] = "words"
    lowercase: bool = True
    punctuation: Annotated[Literal["drop", "keep"], Choice] = "drop"
    line_end_token: Token | None = None
    pos: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _pos_has_a_tagger(self) -> Self:
        if self.pos and self.tokenizer != "korean":
            raise ValueError("tokenize.pos needs tokenizer: korean")
        return self


class VocabConfig(Section):
    min_count: Positive = 5
    max_size: Positive | None = None
    stopwords: Annotated[list[str] | str | None, BeforeValidator(_stopwords)] = None


class CountConfig(Section):
    window: Annotated[tuple[Side, Side], BeforeValidator(_both_sides), _must(any, "must be at least 1")] = (5, 5)
    weighting: Annotated[Literal["flat", "harmonic", "linear"], Choice] = "harmonic"
    rare_words: Annotated[Literal["delete", "keep_slot"], Choice] = "delete"


class PpmiConfig(Section):
    marginals: Annotated[Literal["matrix", "tokens"], Choice] = "matrix"
    downsample: Annotated[Real, Field(gt=0, le=1)] | None = 1e-4
    smoothing: Annotated[Real, Field(ge=0, le=2)] = 1.0
    shift: Annotated[Real, Field(gt=0)] = 1.0


class SvdConfig(Section):
    dims: Positive = 300
    seed: Whole = 0
    tolerance: Annotated[Real, Field(ge=1e-6, le=0.5)] = 0.003


class VectorsConfig(Section):
    power: Annotated[Real, Field(ge=-2, le=2)] = 0.5
    subwords: Annotated[Real, Field(ge=0, le=1000)] = 0.0


class ClusterConfig(Section):
    model_config = ConfigDict(extra="allow")

    kind: Annotated[Literal["slurm", "pbs", "sge", "lsf", "htcondor", "local"], Choice]
    jobs: Positive = 1
    cores: Positive | None = None
    memory: Size | None = None
    processes: Positive | None = None
    walltime: Annotated[Name, BeforeValidator(_walltime)] | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Those for dask-jobqueue. A job's prologue may hold secrets, so they are neither stored nor shown."""
        return dict(self.model_extra or {})

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(key, getattr(self, key)) for key in type(self).model_fields]

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.kind == "local":
            given = [key for key, value in self if value is not None]
            if unused := [key for key in given if key not in ("kind", "jobs", "cores", "memory")]:
                raise ValueError(f"kind: local takes only jobs, cores and memory. Remove {', '.join(unused)}")
        elif not (self.cores and self.memory):
            raise ValueError(f"kind: {self.kind} needs the cores and memory of a job, as in cores: 8, memory: 32GB")
        elif self.cores % (self.processes or 1):
            raise ValueError(f"{self.processes} processes cannot share {self.cores} cores evenly. Change one")
        return self


class ComputeConfig(Section):
    workers: Annotated[Positive | None, Auto] = None
    memory: Annotated[Size | None, Auto] = None
    scheduler: Location = "auto"
    cluster: ClusterConfig | None = None
    wait: Annotated[Seconds, Field(ge=0)] | None = None
    lease: Annotated[Seconds, Field(ge=1)] = 60.0

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.cluster and self.scheduler != "auto":
            raise ValueError(
                "compute.cluster starts a scheduler of its own, and compute.scheduler names another. "
                "Remove one, or use --set compute.cluster=null or --set compute.scheduler=auto"
            )
        return self


class Config(Section):
    preset: Annotated[Literal["default", "textbook", "levy2015"], Choice] = "default"
    corpus: CorpusConfig
    tokenize: TokenizeConfig = Field(default_factory=TokenizeConfig)
    vocab: VocabConfig = Field(default_factory=VocabConfig)
    count: CountConfig = Field(default_factory=CountConfig)
    ppmi: PpmiConfig = Field(default_factory=PpmiConfig)
    svd: SvdConfig = Field(default_factory=SvdConfig)
    vectors: VectorsConfig = Field(default_factory=VectorsConfig)
    compute: ComputeConfig = Field(default_factory=ComputeConfig)
    output: Location
    name: Name | None = None
    storage_options: dict[str, Any] | None = Field(None, repr=False, exclude=True)
    _base: str = PrivateAttr(default_factory=os.getcwd)
    _file: str | None = PrivateAttr(None)

    @property
    def base(self) -> str:
        """The folder that relative paths start from."""
        return self._base

    @property
    def own_files(self) -> list[str]:
        """The config and the files that it names, which are no part of a corpus folder that holds them."""
        named = [self._file, self.vocab.stopwords]
        if ":" in self.tokenize.tokenizer:
            named.append(self.tokenize.tokenizer.partition(":")[0].replace(".", "/") + ".py")
        return [self.locate(path) for path in named if isinstance(path, str)]

    @property
    def locations(self) -> list[str]:
        """The paths and URLs that the workers must reach."""
        return list(filter(None, [*self.corpus.paths, self.corpus.counts, self.corpus.words, self.output]))

    @property
    def corpus_options(self) -> dict[str, Any]:
        own = self.corpus.storage_options
        return (self.storage_options or {}) if own is None else own

    def locate(self, path: str) -> str:
        """A path of the config as a URL or an absolute local path."""
        path = path.removeprefix("file://")
        if is_url(path):
            return path
        as_written = os.path.join(self.base, os.path.expanduser(path))
        if not os.path.lexists(as_written):
            as_written = os.path.join(self.base, os.path.expanduser(path.replace("\\", "/")))
        return os.path.abspath(as_written)

    def public(self) -> dict[str, Any]:
        """Every resolved setting, without secrets."""
        settings = self.model_dump(mode="json")
        settings["corpus"]["paths"] = [redact(path) for path in self.corpus.paths]
        for key in ("counts", "words"):
            if location := settings["corpus"][key]:
                settings["corpus"][key] = redact(location)
        settings["compute"]["scheduler"] = redact(self.compute.scheduler)
        if self.compute.cluster:
            for key in self.compute.cluster.options:
                del settings["compute"]["cluster"][key]
        return settings | {"output": redact(self.output)}
