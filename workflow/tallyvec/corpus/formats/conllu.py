"""To be written."""

from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.text import read_text

CONLLU = Format("conllu", read_text)
