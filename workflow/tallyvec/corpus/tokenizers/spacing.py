"""Signs that the text calls for another tokenizer, another lower case, or corpus.strip."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.tokenizers.html_signs import FULL_OF_HTML, is_full_of_html
from tallyvec.errors import InputError

_HAN_A_WORD = 2  # characters, roughly
_PHONETIC_A_WORD = 5
_WORDS_A_RUN = 1.75  # segmented text has about 1
_SHARE_TO_WARN = 0.02  # of the words; less is a name or a quotation here and there
_SHARE_TO_REFUSE = 0.5
_TOKENS_A_DOTTED_CAPITAL = 1000  # with fewer, it is more than a foreign name here and there

_UNSPACED = (
    "of the text is written without spaces, so whole phrases count as words. Set tokenize.tokenizer: chinese or "
    "japanese, or name a function of your own for Thai, Lao, Khmer or Burmese."
)
_SOME_UNSPACED = f"Some {_UNSPACED}"
MOSTLY_UNSPACED = f"Most {_UNSPACED}"
_TURKISH = (
    "The letter İ is common in the text, but I is lowered to i, so Işık and ışık count as two words. "
    "For Turkish or Azerbaijani, set tokenize.lowercase: turkish, which lowers I to ı."
)


@dataclass
class Spacing:
    """Counts of the characters that call for other settings."""

    unspaced: int = 0  # of scripts that are written without spaces
    phonetic: int = 0  # those of them that spell sounds
    runs: int = 0  # of unspaced characters
    dotted: int = 0  # İ, under `lowercase: true`
    html: int = 0  # tags and entities


def unsegmented_share(spacings: Sequence[Spacing], tokens: int) -> float:
    """The estimated share of the words that are in scripts without spaces. It is 0 where those are segmented."""
    words = sum((each.unspaced - each.phonetic) / _HAN_A_WORD + each.phonetic / _PHONETIC_A_WORD for each in spacings)
    runs = sum(each.runs for each in spacings)
    return words / (words + max(0, tokens - runs)) if words > _WORDS_A_RUN * runs else 0.0


def spacing_warnings(spacings: Sequence[Spacing], tokens: int) -> list[str]:
    warnings = []
    if (share := unsegmented_share(spacings, tokens)) > _SHARE_TO_WARN:
        warnings.append(MOSTLY_UNSPACED if share > _SHARE_TO_REFUSE else _SOME_UNSPACED)
    if sum(each.dotted for each in spacings) * _TOKENS_A_DOTTED_CAPITAL > tokens:
        warnings.append(_TURKISH)
    if is_full_of_html(sum(each.html for each in spacings), tokens):
        warnings.append(FULL_OF_HTML)
    return warnings


def is_by_default(settings: TokenizeConfig) -> bool:
    """Whether the config names no tokenizer."""
    return "tokenizer" not in settings.model_fields_set


def refuse_unspaced(warnings: Collection[str], settings: TokenizeConfig) -> None:
    """Raise where a corpus with these warnings is mostly unsegmented, unless its tokenizer was chosen.

    It goes by the warnings because they are stored with a result, and outlast the tokens.
    """
    if MOSTLY_UNSPACED in warnings and is_by_default(settings):
        raise InputError(f"{MOSTLY_UNSPACED} To count it as it stands, set tokenize.tokenizer: words.")
