"""The Japanese tokenizer is MeCab, with UniDic Lite and a dictionary of the user's words."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from tallyvec.corpus.tokenizers.custom.loading import SplitLine
from tallyvec.errors import InputError

_PROPER_NOUN = 4786  # its id in UniDic's left-id.def and right-id.def
_COST = 2000  # at 0, the user word 定数 is found in 指定数; at 3500, サブコマンド is often still split
_COMPILE = "import sys, fugashi; fugashi.build_dictionary(sys.argv[1])"


def japanese(user_words: Sequence[str]) -> SplitLine:
    import unidic_lite
    from fugashi import GenericTagger

    options = f'-r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}" -Owakati'
    if user_words:
        # MeCab maps the file into memory, so it can be deleted once the tagger is built.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            tagger = GenericTagger(f'{options} -u "{_compiled(user_words, unidic_lite.DICDIR, folder)}"')
    else:
        tagger = GenericTagger(options)
    return lambda line: tagger.parse(line.replace("\0", " ")).split()


def _compiled(words: Sequence[str], system_dictionary: str, folder: str) -> Path:
    """Compile a user dictionary. That takes another process, since MeCab prints its progress, and exits on an error."""
    with Path(folder, "words.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            (word, _PROPER_NOUN, _PROPER_NOUN, _COST, "*") for word in words
        )
    arguments = f"mecab-dict-index -f utf8 -t utf8 -d {quote(system_dictionary)} -u words.dic words.csv"
    done = subprocess.run([sys.executable, "-c", _COMPILE, arguments], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"tokenize.user_words: MeCab cannot make a dictionary of them ({cause}). Check the list.")
    return Path(folder, "words.dic")
