"""The definitions in docs/reference/method.md, by brute force and with nothing from the package."""

import functools
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np

INVISIBLE = re.compile("[\xad\u061c\u0640\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# The tokens of `words`, over a letter for each character's kind.
WORD = (
    r"[LlHDN](?:[JZ]*[LlHDNMV]"
    r"""|(?<=[LlH])'(?=[LlH])|(?<=D)\.(?=D)|(?<=H)"(?=H)|(?<=l)·(?=l))*"""
)
SYMBOL = r"""(?:FF|[EFS])(?:[VST]|Z[EFS])*|[P'."·]"""
KINDS = {
    "'": "['\u2019]",
    ".": "[.,]",
    '"': '["\u05f4]',
    "·": "·",
    "l": "[lL]",
    "H": "[א-ת]",
    "N": "_",
    "J": "\u200c",
    "Z": "\u200d",
    "V": "[\ufe0e\ufe0f\u20e3]",
    "T": "[\U000e0020-\U000e007f]",
    "F": "[\U0001f1e6-\U0001f1ff]",
    "S": "[\U0001f3fb-\U0001f3ff]",
}
KIND = re.compile("|".join(f"({chars})" for chars in KINDS.values()))
EMOJI = re.compile("[#*©®‼⁉™\u2190-\u2bff〰〽㊗㊙\U0001f000-\U0001faff]")


@functools.cache
def _letter_for(char):
    if match := KIND.match(char):
        return list(KINDS)[match.lastindex - 1]
    category = unicodedata.category(char)
    if category[0] in "PS":
        return "E" if EMOJI.match(char) else "P"
    return "D" if category == "Nd" else category[0] if category[0] in "LNM" else " "


def tokens(line, tokenizer="words", lowercase=True, punctuation="drop"):
    line = unicodedata.normalize("NFC", INVISIBLE.sub("", line))
    line = line.replace("İ", "i").lower() if lowercase else line
    if tokenizer == "whitespace":
        return line.split()
    rule = f"{WORD}|{SYMBOL}" if punctuation == "keep" else WORD
    found = (line[match.start() : match.end()] for match in re.finditer(rule, "".join(map(_letter_for, line))))
    return [token.replace("\u2019", "'").replace("\u05f4", '"') if len(token) > 1 else token for token in found]


def documents(text, document="line", line_end_token=None, **settings):
    lines = [INVISIBLE.sub("", line) for line in re.split("\r\n|\r|\n", text)]
    if document == "paragraph":
        groups = [list(group) for _, group in itertools.groupby(lines, lambda line: not line.strip())]
    else:
        groups = [lines] if document == "file" else [[line] for line in lines]
    end = [line_end_token] if line_end_token else []
    tokenized = ([tokens(line, **settings) for line in group] for group in groups)
    joined = ([token for line in group if line for token in line + end] for group in tokenized)
    return [words for words in joined if words]


def weight(weighting, distance, width):
    if weighting == "harmonic":
        return Fraction(int(Fraction(720720, distance) + Fraction(1, 2)), 720720)
    return Fraction(width - distance + 1, width) if weighting == "linear" else 1


def counted(docs, window=(5, 5), weighting="harmonic", rare_words="delete", min_count=1, max_size=None, stopwords=()):
    seen = Counter(itertools.chain(*docs))
    ranked = sorted(seen.items(), key=lambda item: (-item[1], item[0]))
    kept = dict([(word, count) for word, count in ranked if count >= min_count and word not in stopwords][:max_size])
    sums = defaultdict(Fraction)
    for doc in docs:
        doc = [word for word in doc if word in kept or rare_words == "keep_slot"]
        for here, word in enumerate(doc):
            for there in range(max(0, here - window[0]), min(len(doc), here + window[1] + 1)):
                if there != here and word in kept and doc[there] in kept:
                    sums[word, doc[there]] += weight(weighting, abs(there - here), window[there > here])
    return list(kept), list(kept.values()), {pair: float(total) for pair, total in sums.items()}


def downsampled(counts, frequencies, marginals, downsample):
    k = np.sqrt((downsample or np.inf) * frequencies.sum() / frequencies).clip(max=1)
    sampled = np.outer(k, k) * counts
    r, c = (sampled.sum(axis=1), sampled.sum(axis=0)) if marginals == "matrix" else (k * frequencies, k * frequencies)
    return sampled, r, c


def ppmi(counts, frequencies, marginals="matrix", downsample=1e-4, smoothing=1.0, shift=1):
    sampled, r, c = downsampled(counts, frequencies, marginals, downsample)
    with np.errstate(all="ignore"):
        bits = np.log2(sampled * (c**smoothing).sum() / np.outer(r, c**smoothing) / shift)
    return np.where(counts > 0, bits, 0).clip(min=0)


def unit(rows):
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def grams(text):
    return {f"<{text}>"[at : at + n] for n in (4, 5, 6) for at in range(len(text) + 3 - n)}


def subword_direction(word, words, vectors):
    total = np.zeros(vectors.shape[1])
    for gram in grams(word):
        holders = [index for index, other in enumerate(words) if gram in grams(other)]
        if len(holders) > 1:
            total += np.log(len(words) / len(holders)) * unit(vectors[holders]).mean(axis=0)
    return unit(total)


def root(counts, frequencies, marginals="matrix", downsample=1e-4, smoothing=1.0):
    sampled, r, c = downsampled(counts, frequencies, marginals, downsample)
    with np.errstate(all="ignore"):
        return np.where(counts > 0, sampled**0.5 / np.outer(r, c**smoothing) ** 0.25, 0)


def centred(vectors):
    used = vectors.any(axis=1)
    return unit(np.where(used[:, None], unit(vectors) - unit(vectors[used]).mean(axis=0), 0))


def ridge_directions(asked, words, frequencies, vectors):
    """The exact weighted ridge regression, in its primal form: a vector for each n-gram."""
    holders = Counter(gram for word in words for gram in grams(word))
    idf = {gram: np.log(len(words) / n) for gram, n in holders.items() if n > 1}

    def features(some):
        return unit(np.array([[idf[gram] ** 0.5 * (gram in own) for gram in idf] for own in map(grams, some)]))

    known = features(words)
    weighted = known.T * np.sqrt(np.minimum(frequencies, 200) / 200)
    ngram_vectors = np.linalg.solve(weighted @ known + 2 * np.eye(len(idf)), weighted @ centred(vectors))
    return unit(features(asked) @ ngram_vectors)
