"""The Korean tokenizer builds words from the morphemes that Kiwi finds."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.corpus.tokenizers.rules import TokenRules
from tallyvec.errors import ConfigError
from tallyvec.kernels.characters import is_punctuation

# Nouns, numerals, pronouns, verbs, adjectives, adverbs, roots, and foreign words, Hanja and numbers.
CONTENT_TAGS = ("NNG", "NNP", "NNB", "NR", "NP", "VV", "VA", "MAG", "XR", "SL", "SH", "SN")
_TAGS = (
    *CONTENT_TAGS,
    *"VX VCP VCN MM MAJ IC JKS JKC JKG JKO JKB JKV JKQ JX JC EP EF EC ETN ETM XPN XSN XSV XSA XSM".split(),  # noqa: SIM905
    *"SF SP SS SSO SSC SE SO SW SB UN W_URL W_EMAIL W_HASHTAG W_MENTION W_SERIAL W_EMOJI Z_CODA Z_SIOT".split(),  # noqa: SIM905
)
_PREFIX = "XPN"
_NOUN = "NNG"
_PROPER_NOUN = "NNP"
_ROOT = "XR"
_FOREIGN = "SL"
_MENTION = "W_MENTION"
_OTHER_SYMBOL = "SW"  # also Kiwi's tag for the letters of scripts that it does not know
_FOREIGN_WORD = re.compile(r"[^\W\d_\u1100-\u11ff\u3130-\u318f]+")  # lone Hangul letters, as in ㅋㅋ, are no words
_DERIVED_TAGS = {"XSA": "VA", "XSV": "VV", "XSM": "MAG"}  # a suffix's tag, and that of the word that it makes of a root
_SYMBOL = "S"  # starts the tags of punctuation, but also those of foreign words and numbers
_HYPHENS = ("-", "\u2010", "\u2011")
# At 0, Kiwi still splits slang such as b급. At 10, the user word 여주 is often found inside 보여주다.
_USER_WORD_SCORE = 5.0

# Negations are recognised by spelling, since they share their tags with auxiliaries and interjections that are dropped.
_NEGATIONS = frozenset(
    "않다 아니다 아니하다 못하다 말다 없다 안 못 아니 아니요 아니오 아뇨 아냐 말고".split()  # noqa: SIM905
)
_DICTIONARY_ENDING = "다"
_PHRASES = ("{stem}지 않다", "먹지 {stem}고 가라")  # for a verb or an adjective, and for an auxiliary


class Morpheme(NamedTuple):
    lemma: str
    tag: str


def check_pos(pos: Iterable[str]) -> None:
    """Raise ConfigError for an entry of `tokenize.pos` that matches none of Kiwi's tags."""
    for tag in pos:
        if not any(known.startswith(tag) for known in _TAGS):
            raise ConfigError(f"tokenize.pos: none of Kiwi's tags starts with {tag}. They are {' '.join(_TAGS)}.")


class Korean:
    """The tokenizer keeps a line's words that have a tag in `pos`, or by default its content words and negations."""

    def __init__(
        self, pos: tuple[str, ...], keep_punctuation: bool, rules: TokenRules, user_words: Iterable[str] = ()
    ) -> None:
        from kiwipiepy import Kiwi, Match

        self._kiwi = Kiwi(num_workers=1)
        self._tags = pos or CONTENT_TAGS
        noun = _NOUN if _NOUN.startswith(self._tags) and not _PROPER_NOUN.startswith(self._tags) else _PROPER_NOUN
        for word in user_words:
            self._kiwi.add_user_word(word, noun, _USER_WORD_SCORE)
        self._keep_punctuation = keep_punctuation
        self._rules = rules
        self._keeps_negation = rules.korean_beyond_tags and not pos
        self._joins_prefixes = rules.korean_beyond_tags and not _PREFIX.startswith(pos)
        # A tag that `pos` asks for stays a token of its own, as Kiwi gives it.
        self._suffixes = {suffix: tag for suffix, tag in _DERIVED_TAGS.items() if not suffix.startswith(pos)}
        self._keeps_roots = _ROOT.startswith(self._tags)
        reads_hashtags = rules.korean_whole_words and not "W_HASHTAG".startswith(pos)
        self._patterns = Match.ALL & ~Match.HASHTAG if reads_hashtags else Match.ALL

    def __call__(self, line: str) -> list[str]:
        return self._kept(self._analyse(line))

    def split_word(self, word: str) -> list[str]:
        return self._kept(self._analyse_word(word))

    def excluded_tag(self, word: str) -> str | None:
        """Return the word's part-of-speech tag if `pos` drops the whole word, or else None."""
        morphemes = self._analyse_word(word)
        if not morphemes or self._kept(morphemes) or is_punctuation(word):
            return None
        return morphemes[0].tag.partition("-")[0]  # what follows says how a verb is inflected

    def _analyse(self, line: str) -> list[Morpheme]:
        morphemes = [Morpheme(token.lemma, token.tag) for token in self._kiwi.tokenize(line, self._patterns)]
        if self._rules.korean_whole_words:
            morphemes = self._with_roots_joined(map(self._as_foreign_word, morphemes))
        return list(_with_prefixes_joined(morphemes)) if self._joins_prefixes else morphemes

    def _as_foreign_word(self, morpheme: Morpheme) -> Morpheme:
        """Tag the name in a mention, or a word in Cyrillic, Greek or kana, as Kiwi tags a word in Latin letters."""
        lemma, tag = morpheme
        is_word = tag == _MENTION or (tag == _OTHER_SYMBOL and _FOREIGN_WORD.fullmatch(lemma))
        return Morpheme(lemma.removeprefix("@"), _FOREIGN) if is_word and not tag.startswith(self._tags) else morpheme

    def _with_roots_joined(self, morphemes: Iterable[Morpheme]) -> list[Morpheme]:
        """Join each root to its suffix (지루 + 하 is 지루하다). `pos` may select it as a root or an adjective."""
        joined: list[Morpheme] = []
        for morpheme in morphemes:
            if joined and joined[-1].tag == _ROOT and (tag := self._suffixes.get(morpheme.tag.partition("-")[0])):
                ending = "" if tag == "MAG" else _DICTIONARY_ENDING
                joined[-1] = Morpheme(joined[-1].lemma + morpheme.lemma + ending, _ROOT if self._keeps_roots else tag)
            else:
                joined.append(morpheme)
        return joined

    def _analyse_word(self, word: str) -> list[Morpheme]:
        """Analyse a lone word. Kiwi misreads dictionary forms such as 말다, so those are tried in a phrase."""
        if word.endswith(_DICTIONARY_ENDING) and self._rules.korean_beyond_tags:
            stem = word.removesuffix(_DICTIONARY_ENDING)
            in_phrases = (morpheme for phrase in _PHRASES for morpheme in self._analyse(phrase.format(stem=stem)))
            if found := next((morpheme for morpheme in in_phrases if morpheme.lemma == word), None):
                return [found]
        return self._analyse(word)

    def _kept(self, morphemes: list[Morpheme]) -> list[str]:
        return [morpheme.lemma for morpheme in morphemes if self._is_kept(morpheme)]

    def _is_kept(self, morpheme: Morpheme) -> bool:
        if morpheme.tag.startswith(self._tags):
            return True
        if self._keep_punctuation and morpheme.tag.startswith(_SYMBOL):
            return is_punctuation(morpheme.lemma) or not self._rules.korean_beyond_tags
        return self._keeps_negation and morpheme.lemma in _NEGATIONS


def _with_prefixes_joined(morphemes: Iterable[Morpheme]) -> Iterator[Morpheme]:
    """Join each prefix to the next word (비 + 정규직), which keeps its tag. A lone prefix becomes a noun."""
    prefix = ""
    for morpheme in morphemes:
        if morpheme.tag == _PREFIX:
            prefix += morpheme.lemma
        elif not prefix:
            yield morpheme
        elif morpheme.tag.startswith(CONTENT_TAGS):
            yield Morpheme(prefix + morpheme.lemma, morpheme.tag)
            prefix = ""
        elif morpheme.lemma not in _HYPHENS:
            yield Morpheme(prefix, _NOUN)
            yield morpheme
            prefix = ""
    if prefix:
        yield Morpheme(prefix, _NOUN)
