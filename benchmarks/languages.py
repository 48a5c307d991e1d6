"""Each tokenizer's speed on one core, by the CPU time of the process."""

import itertools
import random
import time
from collections.abc import Iterator
from typing import Any

from measure import Bench
from tallyvec.config.keys import Config
from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.corpus.tokenizers.text_checks import TextSigns
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.errors import ConfigError
from tallyvec.sizes import MB

_SECONDS = 2
_BLOCK_BYTES = 1 << 16
_BLOCKS = 16
_CLAUSES_A_LINE = 4

# A clause takes one phrase from each group. The groups are set apart by /, and the phrases by |.
_PHRASES = {
    "English": "Yesterday |In the spring |After a long debate, /the miller |our neighbour's child |the committee "
    "/bought |didn't mention |carefully described /3.5 tons of wheat. |the old bridge. |a new proposal. ",
    "French": "Hier |Aujourd’hui |Après qu’on en a débattu, /le meunier |l’enfant d’à côté |la commission "
    "/a acheté |n’a pas mentionné |a décrit avec soin /trois tonnes de blé. |le vieux pont. |une autre idée. ",
    "Turkish": "Dün |İlkbaharda |Uzun bir tartışmadan sonra /değirmenci |komşumuzun çocuğu |Işık ailesi "
    "/İstanbul'daki köprüyü |yeni öneriyi |üç ton buğdayı /gördü. |dikkatle anlattı. |satın almadı. ",
    "Korean": "어제 |지난 봄에 |오랜 토론 끝에 /방앗간 주인이 |이웃집 아이는 |위원회가 "
    "/오래된 다리를 |새로운 제안을 |밀가루 세 포대를 /보았다. |자세히 설명했습니다. |사지 않았어요. ",
    "Japanese": "昨日、|去年の春に|長い議論の末、/粉屋の主人が|隣の子供は|委員会が"
    "/古い橋を|新しい提案を|小麦粉を三袋/見た。|詳しく説明しました。|買わなかった。",
    "Chinese": "昨天，|去年春天|经过长时间的讨论，/磨坊主|邻居的孩子|委员会"
    "/看见了|详细介绍了|没有购买/那座古老的桥。|一项新的建议。|三袋面粉。",
}
_CASES: list[tuple[str, dict[str, Any]]] = [
    ("English", {"tokenizer": "words"}),
    ("English", {"tokenizer": "whitespace"}),
    ("English", {"tokenizer": "words", "normalize": "nfkc"}),
    ("French", {"tokenizer": "words"}),
    ("French", {"tokenizer": "words", "language": "fr"}),
    ("Turkish", {"tokenizer": "words"}),
    ("Turkish", {"tokenizer": "words", "lowercase": "turkish", "normalize": "nfkc"}),
    ("English", {"tokenizer": "builtins:str.split"}),
    ("Chinese", {"tokenizer": "chinese"}),
    ("Japanese", {"tokenizer": "japanese"}),
    ("Korean", {"tokenizer": "korean"}),
]


def tokenizers(bench: Bench) -> None:
    for language, settings in _CASES:
        what = f"{language}, " + ", ".join(f"{key}: {value}" for key, value in settings.items())
        config = Config.model_validate({"corpus": {"paths": "unread"}, "tokenize": settings, "output": "unwritten"})
        tokenizer = Tokenizer.of(config)
        try:
            if tokenizer.segmenter:
                tokenizer.segmenter.version()
        except ConfigError:
            bench.report(what, "not installed")
            continue
        bench.report(what, f"{_bytes_a_second(tokenizer, _blocks(language)) / MB:.3g} MB/s a core")
        release_segmenters()


def _blocks(language: str) -> list[bytes]:
    draw = random.Random(0)
    groups = [group.split("|") for group in _PHRASES[language].split("/")]
    blocks = [bytearray() for _ in range(_BLOCKS)]
    for block in blocks:
        while len(block) < _BLOCK_BYTES:
            block += "".join(map(draw.choice, groups * _CLAUSES_A_LINE)).encode() + b"\n"
    return list(map(bytes, blocks))


def _bytes_a_second(tokenizer: Tokenizer, blocks: list[bytes]) -> float:
    list(tokenizer.tokens(blocks[0].splitlines(keepends=True)[:1], TextSigns()))  # loads the kernels and the dictionary
    started = time.process_time()
    size = 0

    def text() -> Iterator[bytes]:
        nonlocal size
        for block in itertools.cycle(blocks):
            if time.process_time() - started > _SECONDS:
                return
            size += len(block)
            yield block

    for _ in tokenizer.tokens(text(), TextSigns()):
        pass
    return size / (time.process_time() - started)
