"""Local paths and rare tokens are removed from a run before it is shared as a saved model or a report."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.model.stored.reading import input_files
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.facts import SliceFacts
from tallyvec.store.documents import Json

# Every config key that holds a path must be listed here. `output` and those of `vocab` are handled by name.
_PATH_KEYS = {"corpus": ("paths", "exclude", "counts", "words"), "phrases": ("file",), "vectors": ("align_to",)}
_SEPARATORS = re.compile(r"[/\\]|::")
_ABSOLUTE = re.compile(r"[/\\~]|\.\.[/\\]|[\w+.-]+:[/\\]")
_FOLDER_IN_A_PATTERN = re.compile(r"(?<!\\)\w[\w .-]+(?=/)")
_WHERE_IN_A_NAME = re.compile(
    r"((?:^|,)corpus(?:\.where[^=]*)?=).*", re.DOTALL
)  # as a sweep spells it, and what follows
_USER_WORDS_IN_A_NAME = re.compile(r"(\buser_words\W).*", re.DOTALL)
_QUOTATION = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1""")
_PARTS_OF_A_STOP_WORD = re.compile(r"(?<=the tokenizer reads as ).*?(?=\. Give)")


class RedactedRun(StoredRun):
    """A redacted run has the same words and numbers, but censors its config, warnings, lists and slice names."""

    def __init__(self, whole: StoredRun, keeps_documents: bool = False) -> None:
        super().__init__(whole.store, whole.record)
        self._whole = whole
        self.keeps_documents = keeps_documents

    def config(self) -> Json:
        config = super().config()
        config["output"] = file_name(config["output"])
        if config["name"]:  # a sweep names each run after its settings
            config["name"] = _with_file_names(config["name"], self._configured_paths())
        # The other keys name machines and their files.
        config["compute"] = {key: value for key, value in config["compute"].items() if key in ("workers", "memory")}
        for name, keys in _PATH_KEYS.items():
            if section := config[name]:
                section |= {key: _file_names(section[key]) for key in keys if section.get(key)}
        if (where := config["corpus"].get("where")) and not self.keeps_documents:  # these are values of fields
            config["corpus"]["where"] = dict.fromkeys(where, "…")
            config["name"] = config["name"] and _WHERE_IN_A_NAME.sub(r"\1…", config["name"])
        if isinstance(words := config["vocab"].get("words"), str):
            config["vocab"]["words"] = file_name(words)
        if stopwords := config["vocab"]["stopwords"]:
            config["vocab"]["stopwords"] = file_name(stopwords) if isinstance(stopwords, str) else self.stopwords()
        if config["tokenize"]["user_words"]:  # a run's record holds the words, never their file's path
            config["tokenize"]["user_words"] = self.user_words
        config["name"] = config["name"] and _USER_WORDS_IN_A_NAME.sub(r"\1…", config["name"])
        if (phrases := config["phrases"]) and phrases.get("list"):
            phrases["list"] = [phrase for each_pass in self.phrases for phrase in each_pass]
        if (slices := config["slices"]) and slices["by"] == "path" and slices["pattern"]:
            slices["pattern"] = _FOLDER_IN_A_PATTERN.sub("…", slices["pattern"])
        return config

    def warnings(self) -> list[str]:
        """Return the warnings without quotations, which may be from the corpus, and with file names for paths."""
        messages = super().warnings()
        files = input_files(self) if messages else []
        paths = [*self._configured_paths(), *(file.name for file in files)]
        return [_without_quotations(_with_file_names(message, paths)) for message in messages]

    def _configured_paths(self) -> list[str]:
        config = self._whole.config()
        settings = [(config[name] or {}).get(key) for name, keys in _PATH_KEYS.items() for key in keys]
        settings += (path for key in ("stopwords", "words") if isinstance(path := config["vocab"].get(key), str))
        entries = (entry for each in settings for entry in (each if isinstance(each, list) else [each]))
        return [entry["path"] if isinstance(entry, dict) else entry for entry in entries if entry]

    @cached_property
    def slices(self) -> SliceFacts:
        facts = self._whole.slices
        rule = self.settings("slices")
        are_whole_paths = not any(rule[key] for key in ("pattern", "edges", "every"))
        if rule["by"] == "path" and (are_whole_paths or any(map(is_absolute, facts.names))):
            return replace(facts, names=tuple(path_endings(facts.names)))
        return facts

    def stopwords(self) -> list[str]:
        """Return only the frequent stop words. The list may name people, just so that they stay out of the model."""
        if "vocab" not in self.stages:
            return []
        words = super().stopwords()
        return sorted(self.vocab_files.frequent_among(set(words))) if self.vocab_files.has_rare_tokens else words

    @property
    def lacks_user_words(self) -> bool:
        """Check whether some of the run's user words are too rare to be shared."""
        return self.user_words != (self.settings("tokenize")["user_words"] or [])

    @cached_property
    def user_words(self) -> list[str]:
        """Return the user words that are counted, alone or in a phrase, or are frequent. The rest may name people."""
        words = self.settings("tokenize")["user_words"]
        if not words or "vocab" not in self.stages:
            return []
        if not self.vocab_files.facts.seen:  # a saved model, whose list was shortened already
            return words
        tokens = [word.replace(" ", JOINER) for word in words]
        needed = self.vocab_files.frequent_among(set(tokens))
        needed.update(compress(tokens, self.vocabulary.contains_each(tokens)))
        needed.update(word for phrases in self.phrases for phrase in phrases for word in phrase.split(" "))
        return [word for word, token in zip(words, tokens, strict=True) if token in needed]

    @property
    def lacks_phrases(self) -> bool:
        """Check whether some of the run's phrases are too rare to be shared."""
        return "vocab" in self.stages and self.phrases != self.vocab_files.phrases()

    @cached_property
    def phrases(self) -> list[list[str]]:
        """Return, for each pass, the phrases that reach `vocab.min_count` or are part of one that does."""
        if "vocab" not in self.stages:
            return []
        passes = self.vocab_files.phrases()
        if not (passes and self.vocab_files.has_rare_tokens):
            return passes
        # A phrase that was found by its score occurs at least phrases.min_count times. Listed ones have no such key.
        if self.settings("phrases").get("min_count", 0) >= self.settings("vocab")["min_count"]:
            return passes
        needed = self.vocab_files.frequent_among({phrase.replace(" ", JOINER) for each in passes for phrase in each})
        for phrases in reversed(passes):  # a later pass joins the phrases of an earlier one
            phrases[:] = [phrase for phrase in phrases if phrase.replace(" ", JOINER) in needed]
            needed.update(word for phrase in phrases for word in phrase.split(" "))
        return passes


def file_name(path: str) -> str:
    """Return the last component of a path, a pattern or a URL, from any operating system."""
    return next(filter(None, reversed(_SEPARATORS.split(path))), "")


def is_absolute(path: str) -> bool:
    """Check whether a path or URL leads out of the config's folder."""
    return _ABSOLUTE.match(path) is not None


def path_endings(paths: Sequence[str]) -> list[str]:
    """Shorten paths to their file names, with only as many folders as are needed to tell them apart."""
    steps = [_SEPARATORS.split(path) for path in paths]
    for depth in range(1, max(map(len, steps), default=0)):
        endings = ["/".join(each[-depth:]) for each in steps]
        if len(set(endings)) == len(paths):
            return endings
    return list(paths)


def _file_names(setting: Any) -> Any:
    if isinstance(setting, list):
        return list(map(_file_names, setting))
    if isinstance(setting, dict):  # an entry of corpus.paths
        return setting | {"path": file_name(setting["path"])}
    return file_name(setting)


def _with_file_names(text: str, paths: Sequence[str]) -> str:
    for path in sorted((path for path in paths if path in text), key=len, reverse=True):
        text = text.replace(path, file_name(path))
    return text


def _without_quotations(message: str) -> str:
    return _QUOTATION.sub("'…'", _PARTS_OF_A_STOP_WORD.sub("…", message))
