"""These are the rules that `tokenize.language` chooses."""

from tallyvec.kernels.spelling import Elisions


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ELISIONS: dict[str | None, Elisions] = {
    # Other French words with an apostrophe are words of their own: aujourd'hui, quelqu'un, presqu'île.
    "fr": Elisions(_words("c ç d j l m n s t qu jusqu lorsqu puisqu quoiqu")),
    # The list serves where no vowel follows, as in l'80% and dell'«Espresso».
    "it": Elisions(
        _words("c d l m n s t v gl un all coll dall dell nell sull agl dagl degl negl sugl quell quest"), any_word=True
    ),
    "ca": Elisions(_words("d l m n s t"), enclitics=_words("l ls m n ns s t")),
}
# Arabic keyboards and older encodings give Arabic kaf, yeh and alef maksura for Persian's own kaf and yeh.
LETTERS: dict[str | None, dict[str, str]] = {"fa": {"\u0643": "\u06a9", "\u064a": "\u06cc", "\u0649": "\u06cc"}}
