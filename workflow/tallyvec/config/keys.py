"""The settings of a run, their defaults and their presets. docs/config.md describes each key."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    Tag,
    model_serializer,
    model_validator,
)

from tallyvec.config.values import (
    Auto,
    BinEdges,
    Choice,
    DateFormat,
    Delimiter,
    Encoding,
    FieldName,
    FormatName,
    Listed,
    Location,
    Lowercase,
    Name,
    Pattern,
    PhraseList,
    Positive,
    Real,
    Regex,
    Seconds,
    Size,
    Stopwords,
    Token,
    TokenizerName,
    Walltime,
    Whole,
    Window,
    phrase_settings,
)
from tallyvec.sizes import MB
from tallyvec.urls import is_url, redact

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "quality": {"vectors": {"subwords": 2, "subword_method": "ridge"}},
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


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    LATER_KEYS: ClassVar[tuple[str, ...]] = ()  # those that an earlier release's fingerprints lack

    def described(self) -> dict[str, Any]:
        """The settings for a fingerprint. A later key is left out at its default, so that finished work is found."""
        fields = type(self).model_fields
        unused = {key for key in self.LATER_KEYS if getattr(self, key) == fields[key].default}
        return self.model_dump(mode="json", exclude=unused)


class FileSettings(Section):
    """The keys of `corpus` that may differ from file to file."""

    format: FormatName = "auto"
    text_field: FieldName = "text"
    header: bool = True
    strip: Annotated[list[Annotated[Literal["html", "urls"], Choice]], Listed] = []
    encoding: Encoding = "auto"
    delimiter: Annotated[Delimiter | None, Auto] = None
    quotes: bool = True


class PathEntry(FileSettings):
    """An entry of `corpus.paths` with settings of its own. Those that it does not give are the corpus's."""

    path: Location

    @property
    def overrides(self) -> tuple[tuple[str, Any], ...]:
        """The settings that it gives, sorted and hashable."""
        given = self.model_dump(exclude_unset=True, exclude={"path"})
        return tuple((key, tuple(value) if isinstance(value, list) else value) for key, value in sorted(given.items()))

    def public(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True) | {"path": redact(self.path)}


def _kind_of_entry(entry: Any) -> str:
    return "entry" if isinstance(entry, Mapping | PathEntry) else "plain"


Entry = Annotated[Annotated[Location, Tag("plain")] | Annotated[PathEntry, Tag("entry")], Discriminator(_kind_of_entry)]


class CorpusConfig(FileSettings):
    paths: Annotated[list[Entry], Listed] = []
    exclude: Annotated[list[Pattern], Listed] = []
    dataset: Annotated[Literal["sample", "ptb"] | None, Choice] = None
    counts: Location | None = None
    words: Location | None = None
    document: Annotated[Literal["auto", "line", "paragraph", "file"], Choice] = "auto"
    on_bad_record: Annotated[Literal["error", "skip"], Choice] = "error"
    max_record_size: Size = 16 * MB
    shard_size: Annotated[Size | None, Auto] = None
    storage_options: dict[str, Any] | None = Field(None, repr=False, exclude=True)

    @property
    def entries(self) -> list[PathEntry]:
        """`paths`, with the plain ones as entries that set nothing."""
        return [PathEntry.model_construct(path=each) if isinstance(each, str) else each for each in self.paths]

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
    tokenizer: TokenizerName = "words"
    normalize: Annotated[Literal["nfc", "nfkc"], Choice] = "nfc"
    lowercase: Lowercase = True
    punctuation: Annotated[Literal["drop", "keep"], Choice] = "drop"
    line_end_token: Token | None = None
    pos: Annotated[list[str], Listed, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _pos_has_a_tagger(self) -> Self:
        if self.pos and self.tokenizer != "korean":
            raise ValueError("tokenize.pos needs tokenizer: korean")
        return self


class PhrasesConfig(Section):
    SCORING_KEYS: ClassVar[tuple[str, ...]] = ("min_count", "threshold", "passes")

    min_count: Positive = 5
    threshold: Annotated[Real, Field(ge=-1, le=1)] = 0.5
    passes: Annotated[Positive, Field(le=10)] = 1
    list: PhraseList | None = None
    file: Location | None = None

    @property
    def is_listed(self) -> bool:
        return self.list is not None or self.file is not None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if self.list is not None and self.file is not None:
            raise ValueError("give either a list or a file")
        if self.is_listed and (unused := [key for key in self.SCORING_KEYS if key in self.model_fields_set]):
            raise ValueError(f"listed phrases are always joined, with no score. Remove {', '.join(unused)}")
        return self

    @model_serializer(mode="wrap")
    def _keys_in_use(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that what is dumped is a valid config."""
        unused = self.SCORING_KEYS if self.is_listed else ()
        return {key: value for key, value in dump(self).items() if value is not None and key not in unused}


class SlicesConfig(Section):
    by: Annotated[FieldName, Field(min_length=1)]
    pattern: Regex | None = None
    edges: BinEdges | None = None
    every: Annotated[Literal["decade", "year", "quarter", "month", "week", "day"] | None, Choice] = None
    date_format: DateFormat | None = None

    @model_validator(mode="after")
    def _has_one_kind_of_period(self) -> Self:
        if self.every and self.edges:
            raise ValueError("give either slices.every or slices.edges")
        if self.date_format and not (self.every or self.edges):
            raise ValueError("slices.date_format needs slices.every (such as year or month) or slices.edges")
        return self

    @property
    def field(self) -> str | None:
        """None where the slices go by the files' names."""
        return None if self.by == "path" else self.by


class VocabConfig(Section):
    min_count: Positive = 5
    max_size: Positive | None = None
    stopwords: Stopwords = None


class CountConfig(Section):
    window: Window = (5, 5)
    weighting: Annotated[Literal["flat", "harmonic", "linear"], Choice] = "harmonic"
    rare_words: Annotated[Literal["delete", "keep_slot"], Choice] = "delete"


class PpmiConfig(Section):
    LATER_KEYS = ("transform",)

    transform: Annotated[Literal["ppmi", "root"], Choice] = "ppmi"
    marginals: Annotated[Literal["matrix", "tokens"], Choice] = "matrix"
    downsample: Annotated[Real, Field(gt=0, le=1)] | None = 1e-4
    smoothing: Annotated[Real, Field(ge=0, le=2)] = 1.0
    shift: Annotated[Real, Field(gt=0)] = 1.0

    @model_validator(mode="after")
    def _shifts_only_a_logarithm(self) -> Self:
        if self.transform == "root" and self.shift != 1:
            raise ValueError(
                "ppmi.shift lowers a logarithm, and transform: root takes none. Remove shift, or set transform: ppmi"
            )
        return self


class SvdConfig(Section):
    dims: Positive = 300
    seed: Whole = 0
    tolerance: Annotated[Real, Field(ge=1e-6, le=0.5)] = 0.003


class VectorsConfig(Section):
    LATER_KEYS = ("subword_method",)

    power: Annotated[Real, Field(ge=-2, le=2)] = 0.5
    subwords: Annotated[Real, Field(ge=0, le=1000)] = 0.0
    subword_method: Annotated[Literal["mean", "ridge"], Choice] = "mean"

    @model_validator(mode="after")
    def _ridge_has_a_weight(self) -> Self:
        if self.subword_method == "ridge" and not self.subwords:
            raise ValueError(
                "subword_method: ridge (yours, or the preset's) does nothing while vectors.subwords is 0. "
                "Set subwords: 2, as preset: quality does, or subword_method: mean"
            )
        return self


class ClusterConfig(Section):
    model_config = ConfigDict(extra="allow")

    kind: Annotated[Literal["slurm", "pbs", "sge", "lsf", "htcondor", "local"], Choice]
    jobs: Positive = 1
    cores: Positive | None = None
    memory: Size | None = None
    processes: Positive | None = None
    walltime: Walltime | None = None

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
    allow_unencrypted_keys: bool = False

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.cluster and self.scheduler != "auto":
            raise ValueError(
                "compute.cluster starts a scheduler of its own, and compute.scheduler names another. "
                "Remove one, or use --set compute.cluster=null or --set compute.scheduler=auto"
            )
        return self


class Config(Section):
    preset: Annotated[Literal["default", "quality", "textbook", "levy2015"], Choice] = "default"
    corpus: CorpusConfig
    tokenize: TokenizeConfig = Field(default_factory=TokenizeConfig)
    phrases: Annotated[PhrasesConfig | None, BeforeValidator(phrase_settings)] = None
    slices: SlicesConfig | None = None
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
        named = [self._file, self.vocab.stopwords, self.phrases and self.phrases.file]
        if ":" in self.tokenize.tokenizer:
            named.append(self.tokenize.tokenizer.partition(":")[0].replace(".", "/") + ".py")
        return [self.locate(path) for path in named if isinstance(path, str)]

    @property
    def locations(self) -> list[str]:
        """The paths and URLs that the workers must reach."""
        paths = [entry.path for entry in self.corpus.entries]
        return list(filter(None, [*paths, self.corpus.counts, self.corpus.words, self.output]))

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
        settings["corpus"]["paths"] = [
            redact(each) if isinstance(each, str) else each.public() for each in self.corpus.paths
        ]
        settings["corpus"]["exclude"] = [redact(pattern) for pattern in self.corpus.exclude]
        for key in ("counts", "words"):
            if location := settings["corpus"][key]:
                settings["corpus"][key] = redact(location)
        if self.phrases and self.phrases.file:
            settings["phrases"]["file"] = redact(self.phrases.file)
        settings["compute"]["scheduler"] = redact(self.compute.scheduler)
        if self.compute.cluster:
            for key in self.compute.cluster.options:
                del settings["compute"]["cluster"][key]
        return settings | {"output": redact(self.output)}
