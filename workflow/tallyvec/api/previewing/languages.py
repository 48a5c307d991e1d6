"""A sample's script and its commonest function words tell which tokenizer and `tokenize.language` it calls for."""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterable

from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.tokenizers.normalize import with_own_letters

HANGUL = "\uac00-\ud7a3"
HAN = "\u3005\u3400-\u9fff"
KATAKANA = "\u30a1-\u30fa\u30fc"
_KANA = f"\u3041-\u3096{KATAKANA}"
_UNSPACED_RUN = re.compile(f"[{HAN}{_KANA}]+")
_WORD = re.compile(f"[^\\W\\d_{HAN}{_KANA}]+")
_ELISION = re.compile(r"\b(?:[cdjlmnst]|qu|un|[a-z]{1,2}ll)['’][aeiouhàâèéêíîòóôú]")

_CHARACTERS_PER_WORD = 2  # of Chinese and Japanese
_MOST_SEGMENTED_RUN = 3  # characters on average; a text with shorter runs has spaces between its words already
# These are shares of the sample's words, or for kana of its Chinese and Japanese characters.
_LEAST_SCRIPT = 0.3
_STRAY_SCRIPT = 0.02
_LEAST_KANA = 0.1
_LEAST_FUNCTION_WORDS = 0.04
_LEAST_ELISIONS = 0.002
_FEWEST_FUNCTION_WORDS = 3  # different ones

# These are rare in the neighbouring languages, such as Spanish, Romanian, Arabic and Urdu.
_FUNCTION_WORDS = {
    "fr": "le et est une du dans pour qui pas sur au avec ce sont vous nous elle ne je aux cette à",
    "it": "di che è il per non della sono gli più nel alla anche questo delle dei essere",
    "ca": "i els amb és per als dels pel més això aquest aquesta però són també",
    "tr": "ve bir bu için ile çok olarak daha değil gibi olan kadar sonra veya ama",
    "fa": "از به که این را است در با برای آن شده",
}
_LANGUAGES = {
    "fr": ("French", "so that l'homme counts as l' and homme"),
    "it": ("Italian", "so that l'uomo counts as l' and uomo"),
    "ca": ("Catalan", "so that l'home counts as l' and home"),
    "tr": ("Turkish", "so that I is lowered to ı"),
    "fa": ("Persian", "so that the Arabic forms of kaf and yeh count as the Persian ones"),
}
_TOKENIZERS = {
    "korean": ("kiwipiepy", "so that 영화를 and 영화가 both count as 영화"),
    "japanese": ("fugashi", "which finds its words"),
    "chinese": ("rjieba", "which finds its words"),
}


def suggestions(texts: Iterable[bytes], settings: TokenizeConfig) -> list[str]:
    """Return advice where the settings do not suit the texts. `whitespace` and a user's own function get none."""
    if settings.tokenizer not in ("words", *_TOKENIZERS):
        return []
    text = b"\n".join(texts).decode()
    words = Counter(_WORD.findall(with_own_letters(text.lower(), "fa")))
    tokenizer = _tokenizer_for(text, words)
    if tokenizer in _TOKENIZERS:
        return [] if tokenizer == settings.tokenizer else [_tokenizer_advice(tokenizer)]
    advice = []
    if tokenizer == "words" and settings.tokenizer != "words":
        advice.append(f"The sample has hardly any {settings.tokenizer.title()}. Set tokenize.tokenizer: words.")
    language = _language_of(text, words)
    is_settled = language == settings.language or (language == "tr" and settings.lowercase is not True)
    if language and not is_settled:
        name, reason = _LANGUAGES[language]
        advice.append(f"The sample looks like {name}. Set tokenize.language: {language}, {reason}.")
    return advice


def _tokenizer_for(text: str, words: Counter[str]) -> str | None:
    """Return the tokenizer for a text's script, or None if the text is mixed, empty or segmented already."""
    runs = _UNSPACED_RUN.findall(text)
    characters = sum(map(len, runs))
    unspaced = characters / _CHARACTERS_PER_WORD
    korean = sum(count for word, count in words.items() if re.search(f"[{HANGUL}]", word))
    total = words.total() + unspaced
    if korean > _LEAST_SCRIPT * total:
        return "korean"
    if unspaced > _LEAST_SCRIPT * total and characters > _MOST_SEGMENTED_RUN * len(runs):
        return "japanese" if len(re.findall(f"[{_KANA}]", text)) > _LEAST_KANA * characters else "chinese"
    return "words" if korean + unspaced < _STRAY_SCRIPT * total else None


def _language_of(text: str, words: Counter[str]) -> str | None:
    counts = {language: [words[word] for word in own.split()] for language, own in _FUNCTION_WORDS.items()}
    language = max(counts, key=lambda each: sum(counts[each]))
    own, total = counts[language], words.total()
    if sum(own) < _LEAST_FUNCTION_WORDS * total or sum(map(bool, own)) < _FEWEST_FUNCTION_WORDS:
        return None
    if language in ("fr", "it", "ca") and len(_ELISION.findall(text.lower())) < _LEAST_ELISIONS * total:
        return None
    return language


def _tokenizer_advice(tokenizer: str) -> str:
    package, reason = _TOKENIZERS[tokenizer]
    extra = "" if importlib.util.find_spec(package) else f" It needs the extra `{tokenizer}`."
    return f"The sample looks like {tokenizer.title()}. Set tokenize.tokenizer: {tokenizer}, {reason}.{extra}"
