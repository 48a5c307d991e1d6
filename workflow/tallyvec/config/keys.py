"""These are the keys of a config, with their types, defaults and descriptions.

`make docs` writes docs/reference/config.md from the docstrings in this file.
"""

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
    Conditions,
    DateFormat,
    Delimiter,
    Encoding,
    FieldName,
    FormatName,
    Language,
    Lowercase,
    Name,
    NamedField,
    OneOrMany,
    OrderedWords,
    PathOrUrl,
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
    WindowSides,
    phrase_settings,
)
from tallyvec.sizes import MB
from tallyvec.urls import is_url, redact

_URL_KEYS = (
    "corpus.counts",
    "corpus.words",
    "phrases.file",
    "vocab.stopwords",
    "vocab.words",
    "tokenize.user_words",
    "vectors.align_to",
    "compute.scheduler",
)


class Section(BaseModel):
    """A section is a group of keys. It cannot be changed, and refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


class FileSettings(Section):
    """These keys of `corpus` may differ from file to file."""

    format: FormatName = "auto"
    """The files' format. `auto` goes by each file's name and first bytes. `csv` includes TSV."""
    text_field: FieldName = "text"
    """The field, column or XML element with the text. Dots reach into nested ones, as in `document.paragraph.form`."""
    header: bool = True
    """Whether a table has a header. Without one, `text_field` is a column's number, from 1."""
    strip: Annotated[list[Annotated[Literal["html", "urls"], Choice]], OneOrMany] = []
    """What to remove from the text. Text that is full of HTML is refused unless this is given, even as `[]`."""
    encoding: Encoding = "auto"
    """The files' encoding, such as `cp949`. `auto` follows a byte-order mark, and otherwise reads UTF-8."""
    delimiter: Annotated[Delimiter | None, Auto] = None
    """A table's delimiter: one character, or `tab`."""
    quotes: bool = True
    """Whether `"` quotes a table's cells. With `false` it is plain text."""


class PathEntry(FileSettings):
    """An entry of `corpus.paths` may have its own settings. Any that it leaves out come from `corpus`."""

    path: PathOrUrl

    @property
    def overrides(self) -> tuple[tuple[str, Any], ...]:
        """The settings that this entry gives, as sorted and hashable pairs."""
        given = self.model_dump(exclude_unset=True, exclude={"path"})
        return tuple((key, tuple(value) if isinstance(value, list) else value) for key, value in sorted(given.items()))

    def public(self) -> dict[str, Any]:
        """Return the entry as JSON values, without the secrets in its URL."""
        return self.model_dump(mode="json", exclude_unset=True) | {"path": redact(self.path)}


def _kind_of(entry: Any) -> str:
    return "entry" if isinstance(entry, Mapping | PathEntry) else "plain"


_Entry = Annotated[Annotated[PathOrUrl, Tag("plain")] | Annotated[PathEntry, Tag("entry")], Discriminator(_kind_of)]


class CorpusConfig(FileSettings):
    """Where the text is, and how it is read. docs/reference/formats.md has the rules."""

    paths: Annotated[list[_Entry], OneOrMany] = []
    """Files, folders, globs and fsspec URLs. An entry such as `{path: old/, encoding: cp1252}` has its own settings."""
    exclude: Annotated[list[Pattern], OneOrMany] = []
    """Patterns for files to leave out, much as in a `.gitignore`."""
    dataset: Annotated[Literal["sample", "ptb"] | None, Choice] = None
    """A built-in corpus, in place of `paths`: prose from the installed docstrings, or the Penn Treebank."""
    counts: PathOrUrl | None = None
    """A co-occurrence matrix to start from, in place of `paths`."""
    words: PathOrUrl | None = None
    """The file that lists the words of `counts`, in the order of its rows."""
    fields: Annotated[list[NamedField], OneOrMany] = []
    """The fields to keep for each document, such as `[year, party]`. Those that `slices` names are kept too."""
    where: Conditions = {}
    """Which records to read, by their fields: a value, a list or a range, as in `{year: {from: 1946, to: 2022}}`."""
    document: Annotated[Literal["auto", "line", "paragraph", "file"], Choice] = "auto"
    """What a document of plain text is. No window crosses a document's boundary."""
    duplicates: Annotated[Literal["keep", "drop"], Choice] = "keep"
    """Whether a document with the same tokens as an earlier one is counted."""
    on_bad_record: Annotated[Literal["error", "skip"], Choice] = "error"
    """Whether a bad record stops the run, or is skipped and counted."""
    max_record_size: Size = 16 * MB
    """The largest record that is read. A larger one is a bad record."""
    shard_size: Annotated[Size | None, Auto] = None
    """The text that one task tokenizes. It changes no result."""
    storage_options: dict[str, Any] | None = Field(None, repr=False, exclude=True)
    """The fsspec options for the corpus, where they differ from the top-level `storage_options`."""

    @property
    def entries(self) -> list[PathEntry]:
        """Every item of `paths` as a `PathEntry`. A plain path becomes an entry without settings."""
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
    """How text is split into tokens. docs/reference/tokenizers.md has the rules."""

    tokenizer: TokenizerName = "words"
    """`words`, `whitespace`, `korean`, `japanese`, `chinese`, or your own as `package.module:function`."""
    language: Language = None
    """A language whose own rules apply: elided articles, Turkish case, or the Persian forms of kaf and yeh."""
    user_words: Stopwords = None
    """Words that the `korean`, `japanese` or `chinese` tokenizer keeps whole, as a list or the path of a file."""
    normalize: Annotated[Literal["nfc", "nfkc"], Choice] = "nfc"
    """The Unicode normal form. `nfkc` also folds ligatures and full-width letters."""
    lowercase: Lowercase = True
    """Whether to lower-case the text. `turkish` also lowers I to ı."""
    punctuation: Annotated[Literal["drop", "keep"], Choice] = "drop"
    """Whether each punctuation mark and symbol is a token. The `whitespace` tokenizer ignores this."""
    line_end_token: Token | None = None
    """A token, such as `<eos>`, to add after every line that is not empty."""
    pos: Annotated[list[str], OneOrMany, Field(min_length=1)] | None = None
    """The part-of-speech tags that the `korean` tokenizer keeps. By default it keeps content words and negations."""

    @model_validator(mode="after")
    def _keys_suit_tokenizer(self) -> Self:
        if self.pos and self.tokenizer != "korean":
            raise ValueError("tokenize.pos needs tokenizer: korean")
        if self.user_words and self.tokenizer not in ("korean", "japanese", "chinese"):
            raise ValueError("tokenize.user_words needs tokenizer: korean, japanese or chinese. Otherwise use phrases")
        if self.language in ("fr", "it", "ca") and self.tokenizer != "words":
            raise ValueError(f"tokenize.language: {self.language} splits at apostrophes, so it needs tokenizer: words")
        return self


class PhrasesConfig(Section):
    """Which words are joined into one token, such as `new_york`. By default none are.

    In place of this section, `phrases` may be `auto` (its defaults), a list of phrases, or the path of a file.
    """

    SCORING_KEYS: ClassVar[tuple[str, ...]] = ("min_count", "threshold", "passes")

    min_count: Positive = 5
    """The fewest times that a pair of tokens must occur to be joined."""
    threshold: Annotated[Real, Field(ge=-1, le=1)] = 0.5
    """The NPMI that a pair must exceed, from -1 to 1."""
    passes: Annotated[Positive, Field(le=10)] = 1
    """How often to join pairs, at most 10. Two passes give phrases of up to four words."""
    list: PhraseList | None = None
    """The phrases to join, in place of finding them by their counts."""
    file: PathOrUrl | None = None
    """A file with one such phrase a line."""

    @property
    def is_listed(self) -> bool:
        return self.list is not None or self.file is not None

    @model_validator(mode="after")
    def _is_listed_or_scored(self) -> Self:
        if self.list is not None and self.file is not None:
            raise ValueError("give either a list or a file")
        if self.is_listed and (unused := [key for key in self.SCORING_KEYS if key in self.model_fields_set]):
            raise ValueError(f"listed phrases are always joined, with no score. Remove {', '.join(unused)}")
        return self

    @model_serializer(mode="wrap")
    def _keys_in_use(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Dump only the keys that may stand together, so that a stored config is a valid one."""
        unused = self.SCORING_KEYS if self.is_listed else ()
        return {key: value for key, value in dump(self).items() if value is not None and key not in unused}


class SlicesConfig(Section):
    """The periods or groups to compare. By default there are none. docs/periods-and-groups.md has examples."""

    by: Annotated[FieldName, Field(min_length=1)]
    """A field of the records, or `path` for the name of the file or of the archive's member."""
    pattern: Regex | None = None
    """A regular expression. Its first group, or else its whole match, takes the place of the value."""
    edges: BinEdges | None = None
    """Rising numbers or dates that bound the bins. A bin includes its lower edge, and not its upper."""
    every: Annotated[Literal["decade", "year", "quarter", "month", "week", "day"] | None, Choice] = None
    """The length of a period, where each period of a date is to be a slice."""
    date_format: DateFormat | None = None
    """The dates' `strptime` format, such as `'%y.%m.%d'`, where the dates alone are ambiguous."""
    unit: NamedField | None = None
    """A field, such as the author, or `path`. By default, tests shuffle the documents with one value of it together."""

    @model_validator(mode="after")
    def _has_one_kind_of_period(self) -> Self:
        if self.every and self.edges:
            raise ValueError("give either slices.every or slices.edges")
        if self.date_format and not (self.every or self.edges):
            raise ValueError("slices.date_format needs slices.every (such as year or month) or slices.edges")
        return self

    @property
    def field(self) -> str | None:
        """The field of the records to slice by, or None to slice by the files' names."""
        return None if self.by == "path" else self.by


class VocabConfig(Section):
    """Which words are counted."""

    min_count: Positive = 5
    """The fewest occurrences of a word in the vocabulary. A word also needs as many in a slice for a vector there."""
    max_size: Positive | None = None
    """The most words to keep. The most frequent are kept."""
    stopwords: Stopwords = None
    """Words or phrases to leave out, as a list or the path of a file."""
    words: OrderedWords = None
    """The vocabulary and its order, as a list or a file, in place of `min_count`. Updates then count only new text."""


class CountConfig(Section):
    """Which pairs of words count as occurring together."""

    window: WindowSides = (5, 5)
    """The tokens on each side of a word that are its context: one number, or `[left, right]`. At most 1,000."""
    weighting: Annotated[Literal["flat", "harmonic", "linear"], Choice] = "harmonic"
    """A pair's weight at distance d in a window of w: 1 if `flat`, 1/d if `harmonic`, (w-d+1)/w if `linear`."""
    rare_words: Annotated[Literal["delete", "keep_slot"], Choice] = "delete"
    """Whether words outside the vocabulary are deleted before windows are taken, or keep their places in them."""


class PpmiConfig(Section):
    """How counts become measures of association. docs/reference/method.md has the formulas."""

    transform: Annotated[Literal["ppmi", "root"], Choice] = "ppmi"
    """Positive pointwise mutual information, or the square-root transform."""
    marginals: Annotated[Literal["matrix", "tokens"], Choice] = "matrix"
    """Whether a word's frequency is its sum in the matrix, or its number of tokens in the corpus."""
    downsample: Annotated[Real, Field(gt=0, le=1)] | None = 1e-4
    """Words that make up more than this share of the tokens are weighted down. `null` turns that off."""
    smoothing: Annotated[Real, Field(ge=0, le=2)] = 1.0
    """The power to which the contexts' frequencies are raised."""
    shift: Annotated[Real, Field(gt=0)] = 1.0
    """PMI is lowered by log2 of this. `transform: root` takes no shift."""

    @model_validator(mode="after")
    def _shift_needs_ppmi(self) -> Self:
        if self.transform == "root" and self.shift != 1:
            raise ValueError(
                "ppmi.shift lowers a logarithm, and transform: root takes none. Remove shift, or set transform: ppmi"
            )
        return self


class SvdConfig(Section):
    """How the matrix is reduced to few dimensions."""

    dims: Positive = 300
    """The number of dimensions. It is lowered to the matrix's rank, with a warning."""
    seed: Whole = 0
    """The seed of the SVD's random start."""
    tolerance: Annotated[Real, Field(ge=1e-6, le=0.5)] = 0.003
    """The SVD runs until every singular value is within this share of a true one. At least `1e-6`."""


class VectorsConfig(Section):
    """How the word vectors are made from the SVD."""

    power: Annotated[Real, Field(ge=-2, le=2)] = 0.5
    """The vectors are `U * S**power`."""
    subwords: Annotated[Real, Field(ge=0, le=1000)] = 0.0
    """The weight of a word's character n-grams in its vector. 0.5 suits the method `mean`, and 2 suits `ridge`."""
    subword_method: Annotated[Literal["mean", "ridge"], Choice] = "mean"
    """Whether an n-gram's vector is the mean of its words' vectors, or is fitted by ridge regression."""
    align_to: str | None = None
    """A run to rotate the vectors onto: a name in this output, even this run's own, or a run's folder or config."""

    @model_validator(mode="after")
    def _ridge_needs_subwords(self) -> Self:
        if self.subword_method == "ridge" and not self.subwords:
            raise ValueError(
                "subword_method: ridge (yours, or the preset's) does nothing while vectors.subwords is 0. "
                "Set subwords: 2, as preset: quality does, or subword_method: mean"
            )
        return self


class ClusterConfig(Section):
    """A cluster that the run starts. Any other key is an option of dask-jobqueue, as docs/clusters.md describes."""

    model_config = ConfigDict(extra="allow")

    kind: Annotated[Literal["slurm", "pbs", "sge", "lsf", "htcondor", "local"], Choice]
    """The batch system, or `local` for worker processes on this machine."""
    jobs: Positive = 1
    """The number of jobs that are kept waiting or running."""
    cores: Positive | None = None
    """The cores of one job. A batch system requires this."""
    memory: Size | None = None
    """The memory of one job. A batch system requires this."""
    processes: Positive | None = None
    """The worker processes of one job. By default one, or one for each 2 GB where tokenizing runs mostly in Python."""
    walltime: Walltime | None = None
    """A job's time limit, passed on as written. By default that of `jobqueue.yaml`, or else the queue's."""

    @property
    def options(self) -> dict[str, Any]:
        """The options for dask-jobqueue. A job's prologue may hold secrets, so they are neither stored nor shown."""
        return dict(self.model_extra or {})

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(key, getattr(self, key)) for key in type(self).model_fields]

    @model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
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
    """Where the run is computed, and with how much. Finished results stay valid when these keys change."""

    workers: Annotated[Positive | None, Auto] = None
    """The most tasks that run at once. `auto` is every core that the process may use, or a cluster's expected size."""
    memory: Annotated[Size | None, Auto] = None
    """The most memory (RSS) that the run's processes on one machine may use together."""
    scheduler: PathOrUrl = "auto"
    """`auto`, `threads`, `processes`, or a Dask scheduler's `tcp://` or `tls://` address or scheduler file."""
    cluster: ClusterConfig | None = None
    wait: Annotated[Seconds, Field(ge=0)] | None = None
    """The seconds that a run on a cluster waits without any worker before it fails. `null` waits for ever."""
    lease: Annotated[Seconds, Field(ge=1)] = 60.0
    """The seconds for which a dead run blocks an output that has no file locks."""
    allow_unencrypted_keys: bool = False
    """Whether storage keys may go to a cluster without TLS, where anyone on the network can read them."""

    @model_validator(mode="after")
    def _has_one_scheduler(self) -> Self:
        if self.cluster and self.scheduler != "auto":
            raise ValueError(
                "compute.cluster starts a scheduler of its own, and compute.scheduler names another. "
                "Remove one, or use --set compute.cluster=null or --set compute.scheduler=auto"
            )
        return self


class Config(Section):
    """The settings of one run. Only a corpus and `output` are required."""

    preset: Annotated[Literal["default", "quality", "textbook", "levy2015"], Choice] = "default"
    """A set of other defaults. `quality` gives the best vectors."""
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
    output: PathOrUrl
    """The run folder, as a path or an fsspec URL."""
    name: Name | None = None
    """A name for this run, so that one output can hold several."""
    storage_options: dict[str, Any] | None = Field(None, repr=False, exclude=True)
    """The fsspec options, such as credentials, for the output and the corpus. They are never stored or logged."""
    _base: str = PrivateAttr(default_factory=os.getcwd)
    _file: str | None = PrivateAttr(None)

    @property
    def base(self) -> str:
        """The folder that relative paths start from."""
        return self._base

    def based_at(self, folder: str) -> Self:
        """Return a copy whose relative paths start from `folder`."""
        moved = self.model_copy()
        moved._base = folder
        return moved

    @property
    def field_keys(self) -> dict[str, str]:
        """The kept fields, each with a key that names it."""
        named = {self.slices.unit: "slices.unit", self.slices.by: "slices.by"} if self.slices else {}
        of_slices = {field: key for field, key in named.items() if field and field != "path"}
        return of_slices | dict.fromkeys(self.corpus.fields, "corpus.fields")

    @property
    def kept_fields(self) -> tuple[str, ...]:
        """The fields that are stored for each document. They are sorted, so that their order changes no result."""
        return tuple(sorted(self.field_keys))

    @property
    def own_files(self) -> list[str]:
        """The paths of the config file and of the files that it names, which must not be read as corpus."""
        named = [
            self._file,
            self.vocab.stopwords,
            self.vocab.words,
            self.tokenize.user_words,
            self.phrases and self.phrases.file,
        ]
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
        """The fsspec options for reading the corpus."""
        own = self.corpus.storage_options
        return (self.storage_options or {}) if own is None else own

    def locate(self, path: str) -> str:
        """Resolve a path from the config to a URL or an absolute local path."""
        path = path.removeprefix("file://")
        if is_url(path):
            return path
        as_written = os.path.join(self.base, os.path.expanduser(path))
        if not os.path.lexists(as_written):
            as_written = os.path.join(self.base, os.path.expanduser(path.replace("\\", "/")))
        return os.path.abspath(as_written)

    def public(self) -> dict[str, Any]:
        """Return every setting as JSON values, without secrets."""
        settings = self.model_dump(mode="json")
        settings["corpus"]["paths"] = [
            redact(each) if isinstance(each, str) else each.public() for each in self.corpus.paths
        ]
        settings["corpus"]["exclude"] = [redact(pattern) for pattern in self.corpus.exclude]
        for section, key in (name.split(".") for name in _URL_KEYS):
            if settings[section] and isinstance(location := settings[section].get(key), str):
                settings[section][key] = redact(location)
        if self.compute.cluster:
            for key in self.compute.cluster.options:
                del settings["compute"]["cluster"][key]
        return settings | {"output": redact(self.output)}
