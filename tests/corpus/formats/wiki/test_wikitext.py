"""Turning wikitext into prose."""

import time

import pytest

from tallyvec.corpus.formats.wiki.namespaces import Namespaces
from tallyvec.corpus.formats.wiki.wikitext import prose

NAMESPACES = Namespaces.named({"Medium": "-2", "Benutzer Diskussion": "3", "Datei": "6", "분류": "14"})


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("a {{b|c={{d|{{{e}}}}}|f={g}\n|}} h", "a h"),
        ("1990{{ndash}}95 {{{{a}}|b}}", "1990 95"),
        ("a {{b <!-- }} --> <math>}}</math> c}} d", "a d"),
        ('a<ref name="x" /> b<REF group=n>{{c</ref > d<references/>', "a b d"),
        ("mi<!-- <ref> -->ll <ref>x</ref>", "mill"),
        ("a\n{| class=x\n|b\n:{|\n|c\n|}\nd\n|}\ne <table><tr><td>f</table> g", "a e g"),
        ("{{start}}\n|-\n! a\n!b!!c\n| d\n|}\n[[!Kung]] people", "!Kung people"),
        ("[[mill]]s [[Grinding|grind]] [[Star Trek: Voyager]] [[A: b|c]]", "mills grind Star Trek: Voyager c"),
        ("[[서울]]은<ref>주</ref> [[대한민국|한국]]의", "서울은 한국의"),
        ("a [[Datei:x.y|mini|b [[c|d]] [[wikt:e|e]] [http://f.example g]]] h", "a h"),
        ("a [[file : x|b]][[Image:x]][[Bild:x.JPG|mini|c]][[그림:x.svg]] d", "a d"),
        ("a [[분류:b|c]] [[category:d]] [[分类:e]] [[Категория:f]] [[:분류:g|h]]", "a h"),
        ("[[Medium:x.ogg|listen]] [[Medium:x.ogg]] [[Benutzer Diskussion:x|talk]]", "listen talk"),
        ("a [[fr:b]] [[zh-min-nan:c]] [[:fr:d|e]] [[wikt:f]] [[doi:1|g]]", "a e f g"),
        ("[https://a.example/b?c=d the [[e]]] [//f.example] http://g.example/h [sic]", "the e [sic]"),
        ("a ISBN 978-0-12-345678-9 1999 ISBN 012345678X an ISBN", "a 1999 an ISBN"),
        ("a<gallery>\nx.jpg|b\n</gallery>c<math>\\frac{1}{2}</math>d<source>e</source>", "a c d"),
        ("'''''a''''' '''b'''s\nthe ''Iliad'''s\nl''''eau'''\n''c''<nowiki/>'s", "a bs the Iliad's l'eau c's"),
        ("<nowiki>{{a}} [[b|c]] <ref></nowiki> d", "{{a}} [[b|c]] <ref> d"),
        ('H<sub>2</sub>O<br/>10<sup>5</sup> <span style="x">a</span> b<c and d>e', "H2O 10 5 a b<c and d>e"),
        ("__NOTOC__ __목차__ __notoc__ __init__", "__init__"),
        ("== A ==\n=== B ===\nc\n== Notes ==\n* {{d}}\n== E==\n*# f\n----\n== G ==", "A B c E f"),
        ("a&nbsp;b &eacute;&#233;&#xE9; &amp;lt; &lt;ref&gt; c&nothing; d&#30;", "a b ééé &lt; <ref> c&nothing; d"),
        ("-{H|zh-hans:甲;}--{zh-hans:计算机; zh-hant:電腦}- -{乙}-", "计算机 乙"),
        ("a {{b {{c}} d [[e f <ref>g", "a b d e f g"),
        ("a }} b ]] c </ref> d <!-- e", "a b c d"),
        ("a\n{| class=b\n| c\n{{end}}\nd", "a d"),
        ("a [[カテゴリ:水車|すいしや]] [[画像:x.jpg|thumb|b]] [[Thể loại:c]] [[Guru: A Film]]", "a Guru: A Film"),
        ("{{lang|fr|le texte}} {{ Lang-de |1=a = b|links=no}} {{langx|el|text=c}}", "le texte a = b c"),
        ("{{lang|en|Seoul}}은 {{nowrap|[[Water mill|mill]]}}s ''Iliad''{{'s}}", "Seoul은 mills Iliad's"),
        ("{{convert|5|km}} {{cvt|5|to|7|km|mi|1|abbr=on}} {{convert|6|ft|2|in|0}}", "5 km 5 to 7 km 6 ft 2 in"),
        ("{{small|{{lang|fr|a}} b{{sfn|c}}}} {{Infobox|d={{lang|fr|e}}}} f", "a b f"),
        ("{{nihongo|sword|刀|katana}} {{transl|ar|DIN|a}} {{transl|ja|b}}", "sword 刀 katana a b"),
        ("{{ill|Moulin|fr|lt=mill}} {{仮リンク|水車|en|Mill}} {{formatnum:1200}} {{chem|H|2|O}}", "mill 水車 1200 H2O"),
        ("a{{quote|text=b c|author=d}}e {{citation|title=f}} {{convert}} {{lang}} {{lang|fr|g", "a b c e lang|fr|g"),
    ],
)
def test_wikitext_gives_its_prose(wikitext, expected):
    assert " ".join(prose(wikitext, NAMESPACES).split()) == expected


@pytest.mark.parametrize("inside", ["a ", "[[a|", "a|b=", "a ''"])
def test_nested_inline_templates_take_linear_time(inside):
    started = time.process_time()
    prose(("{{nowrap|" + inside) * 30_000 + "}}" * 30_000, NAMESPACES)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "unit",
    ["{{a", "[[a:b|", "[[File:", "[//a ", "<ref>", "<ref ", "<table>", "\n{|", "-{", "__a", "= ", "\n==a==\n", "'''a"],
)
def test_unclosed_markup_takes_linear_time(unit):
    started = time.process_time()
    prose("\n=" + unit * 30_000 + "]]}}" * 10_000, NAMESPACES)
    assert time.process_time() - started < 2
