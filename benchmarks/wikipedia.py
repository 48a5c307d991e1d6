"""A Wikipedia dump against gensim's WikiCorpus. Run as a script, this is that peer: wikipedia.py DUMP."""

import bz2
import itertools
import json
import re
import sys
import time
from pathlib import Path

from measure import WORKERS, Bench, measure

SAMPLE = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
XML_BYTES = 100_000_000
PAGES_A_STREAM = 100  # as in Wikimedia's multistream dumps
TOP_WORDS = 1000
# Words of XML, wikitext and citation templates that are rare in prose.
MARKUP = {
    *("lt", "gt", "quot", "amp", "nbsp", "ndash", "mdash", "ref", "br", "div", "sup", "http", "https", "www", "html"),
    *("jpg", "png", "svg", "thumb", "px", "align", "colspan", "rowspan", "bgcolor", "wikitable", "infobox", "reflist"),
    *("cite", "url", "accessdate", "isbn", "doi", "redirect", "defaultsort", "timestamp", "sha1", "wikitext", "frac"),
}


def multistream_dump(path: Path, xml_bytes: int) -> Path:
    """The pages of gensim's sample, over and over."""
    from gensim.test.utils import datapath

    sample = bz2.decompress(Path(datapath(SAMPLE)).read_bytes())
    pages = itertools.cycle(re.findall(rb"  <page>.*?</page>\n", sample, re.DOTALL))
    with path.open("wb") as dump:
        dump.write(bz2.compress(sample[: sample.index(b"  <page>")]))
        written = 0
        while written < xml_bytes:
            stream = b"".join(itertools.islice(pages, PAGES_A_STREAM))
            dump.write(bz2.compress(stream))
            written += len(stream)
        dump.write(bz2.compress(b"</mediawiki>\n"))
    return path


def wikipedia(bench: Bench, xml_bytes: int = XML_BYTES) -> None:
    import tallyvec  # not at the top, where the peer would wait for it

    dump = multistream_dump(bench.work / "pages-articles-multistream.xml.bz2", xml_bytes)
    run = bench.run(dump, "--until", "reduce")  # compiles the kernels
    words = tallyvec.open(bench.work / "run").words[:TOP_WORDS]
    ours = bench.median_run(dump, "--until", "tokenize").stage("tokenize")
    peers = [measure(sys.executable, __file__, dump).json for _ in range(3)]
    peer = sorted(peers, key=lambda each: each["seconds"])[1]

    speed = peer["seconds"] / ours
    times = f"{ours:.1f} s; gensim's WikiCorpus {peer['seconds']:.1f} s; {speed:.1f} times as fast"
    bench.report("Wikipedia dump to tokens", times, speed >= 1.5)
    tokens = run.json["summary"]["tokens"]
    share = tokens / peer["tokens"]
    bench.report("its tokens", f"{tokens:,}; {share:.0%} of gensim's", 0.8 <= share <= 1.15)
    markup = sorted(MARKUP.intersection(words))
    bench.report(f"markup among its top {TOP_WORDS:,} words", ", ".join(markup) or "none", not markup)


def wiki_corpus(dump: str) -> dict[str, float]:
    from gensim.corpora import WikiCorpus

    started = time.perf_counter()
    corpus = WikiCorpus(dump, processes=WORKERS, dictionary={})  # without one, it would first read the dump for it
    tokens = sum(map(len, corpus.get_texts()))
    return {"seconds": time.perf_counter() - started, "tokens": tokens}


if __name__ == "__main__":
    print(json.dumps(wiki_corpus(sys.argv[1])))
