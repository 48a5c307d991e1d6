"""What wikis call their categories.

A dump's header gives one name, and no alias: the Japanese Wikipedia's says Category, while its pages also use カテゴリ.
These are the names and aliases of MediaWiki 1.39 in all its languages, and Wikipedia's short forms. Left out are the
few that could start a title in English, such as class and guru.
"""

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
CATEGORY_NAMES = frozenset(name.replace("_", " ") for name in _NAMES.split())
