"""A wiki's namespaces tell articles from other pages, and links in a sentence from files and categories."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

# A dump's header gives one name for categories and no alias: the Japanese Wikipedia's says Category, while its pages
# also use カテゴリ. These are the names and aliases of MediaWiki 1.39 in all its languages, and Wikipedia's short
# forms, except the few that could start an English title, such as class and guru.
_NAMES = """
abdeeling adà bekätakthook bhângsa bólkur cat catadorie catagóir categoreye categori categoria
categorie categorìa categoría categorîa categuria categurìa catigurìa catègorie catégorie
faʻahiga flocc flokkur gadâgorii grup ikiciro jamii kaarangay kadegorie kakuniza kalasi
kasasiwasiw kat kateggoría kategooria kategoreja kategori kategoria kategorie kategorii
kategoriija kategorija kategorio kategoriya kategoriye kategoriýa kategory kategorya kategoryjo
kategorî kategourii kateguorėjė kategòrëjô kategória kategōrija katejori kateqoriya katigori
katigoria katiguria katiguriya kattegerie kattejori katégori katõgooria katēggoría kaurian kawan
klad klass klesi kʼatʼegori loma luokka lūi-pia̍t māhele neneuhcāyōtl nkyekyem nkyekyεmu
pinapapilipiliqan pubu roinn-seòrsa rummad saachjrop saachjropp saachjrupp sachgrubb sachjrop
samiyachiy sanat setensele shopni snakun sokajy sumut_atassuseq taggayt thể_loại tipanictawin
tispir tumbung turkum törkem tʼááłáhági_átʼéego vibhag wàll zyuwaw_na ébéonọr ñemohenda òtù
κατηγορία κατηγορίαν акатегориа ангилал аңгылал гурӯҳ к кадегар категори категорие категорий
категориэ категория категорија категорія катеґория катеґорія катигорїꙗ катигорї катэгорыя
оагӏат санат тоба төркем төркөм янз әәшл կատեգորիա ստորոգութիւն קאַטעגאָריע קאטעגאריע קט קטגוריה
بؤلمه تصنيف تهر تۈر جرگه دأسە دسته رج رده زمرو زمرہ زٲژ سانات ونکی وېشنيزه پۆل کاتݢوري گٹھ ܣܕܪܐ
ޤިސްމު ߦߌߟߡߊ ज़ॉज़ पुचः वर्ग वर्गः विभाग श्रेणी থাক বিষয়শ্রেণী শ্রেণী শ্ৰেণী ਸ਼੍ਰੇਣੀ શ્રેણી
ବିଭାଗ ଶ୍ରେଣୀ பகுப்பு వర్గం ವರ್ಗ ವರ್ಗೊ വ വി വിഭാഗം വർഗ്ഗം ප්‍රවර්ගය หมวดหมู่ ໝວດ ကဏ္ဍ ပိူင်ထၢၼ်ႈ
კატეგორია መደብ ចំណាត់ក្រុម ចំណាត់ថ្នាក់ក្រុម ចំនាត់ថ្នាក់ក្រុម ᩉ᩠ᨾ᩠ᩅᨯᩉ᩠ᨾᩪ᩵ ᱛᱷᱚᱠ ẹ̀ka カテゴリ 分类 分類
ꠇꠦꠐꠣꠉꠞꠤ ꯃꯆꯥꯈꯥꯏꯕ 분류 𐌷𐌰𐌽𐍃𐌰
"""
_CATEGORY_NAMES = frozenset(name.replace("_", " ") for name in _NAMES.split())

_MEDIA, _FILE, _CATEGORY = "-2", "6", "14"  # the keys of these namespaces, on every wiki
# Every wiki takes these names besides its own.
_CANONICAL = {
    "media": _MEDIA,
    "file": _FILE,
    "image": _FILE,
    "category": _CATEGORY,
    **dict.fromkeys(("special", "talk", "user", "user talk", "project", "project talk", "wikipedia"), ""),
    **dict.fromkeys(("wikipedia talk", "file talk", "image talk", "mediawiki", "mediawiki talk", "template"), ""),
    **dict.fromkeys(("template talk", "help", "help talk", "category talk"), ""),
}
# A dump lists no aliases. Those of File (Bild, 그림, 画像) are known by the file's suffix.
_MEDIA_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|svg|tiff?|webp|xcf|bmp|pdf|djvu|og[gva]|opus|webm|mpe?g|mp[34]|midi?|wav|flac|stl)\Z",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]{1,9}){0,2}|simple")
_SISTER_PROJECTS = (
    *("w", "wikt", "wiktionary", "s", "wikisource", "q", "wikiquote", "b", "wikibooks", "n", "wikinews"),
    *("v", "wikiversity", "c", "commons", "m", "meta", "d", "species"),
)


@dataclass(frozen=True)
class Namespaces:
    """Namespaces are the prefixes that a wiki's titles can have, such as Talk and File."""

    keys: Mapping[str, str]  # the number of each namespace, by its name in lower case

    @classmethod
    def named(cls, keys: Mapping[str, str]) -> Self:
        return cls(_CANONICAL | {_folded(name): key for name, key in keys.items() if name})

    def is_article(self, title: str) -> bool:
        prefix, colon, _ = title.partition(":")
        return not colon or _folded(prefix) not in self.keys

    def knows_categories_of(self, other: Self) -> bool:
        """Tell whether these names are enough to recognize another wiki's category links."""
        names = (name for name, key in other.keys.items() if key == _CATEGORY)
        return all(name in _CATEGORY_NAMES or self.keys.get(name) == _CATEGORY for name in names)

    def link_text(self, target: str, has_label: bool) -> str | None:
        """Return the text that a link's target adds to the prose, or None if even its label is left out."""
        prefix, colon, name = target.strip().partition(":")
        folded = _folded(prefix)
        if colon and prefix and self._is_hidden(prefix, name, has_label):
            return None
        if has_label:
            return ""
        if colon and (not prefix or folded in _SISTER_PROJECTS):
            return name
        return target

    def _is_hidden(self, prefix: str, name: str, has_label: bool) -> bool:
        folded = _folded(prefix)
        key = self.keys.get(folded)
        if key is not None:
            return key in (_FILE, _CATEGORY) or (key == _MEDIA and not has_label)
        if folded in _SISTER_PROJECTS:
            return False
        if folded in _CATEGORY_NAMES or _MEDIA_FILE.search(name):
            return True
        return not has_label and _LANGUAGE.fullmatch(prefix) is not None


def _folded(name: str) -> str:
    return name.replace("_", " ").strip().lower()
