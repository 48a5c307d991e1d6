// In these scripts a `word` is an index into `lexicon.words`, and a `spot` is an index into the map's words and points.
const lexicon = data.lexicon;
const wordSpelt = new Map(lexicon.words.map((spelling, word) => [spelling, word]));
const spotOf = new Map(data.map.words.map((word, spot) => [word, spot]));
const landmarkBytes = atob(data.map.landmarks.base64);

const hasElisions = ["fr", "it", "ca"].includes(data.config.tokenize.language);

const INVISIBLE_MARKS = /[\u00ad\u061c\u0640\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]/g;

// Normalizes a text as the corpus's tokens were normalized.
function normalized(text) {
  const { normalize, lowercase, tokenizer, language } = data.config.tokenize;
  let spelling = text.replace(INVISIBLE_MARKS, "").normalize(normalize.toUpperCase()).trim();
  if (lowercase) spelling = lowercase === "turkish" || language === "tr" ? spelling.toLocaleLowerCase("tr") : spelling.replaceAll("\u0130", "i").toLowerCase();
  if (language === "fa") spelling = spelling.replaceAll("\u0643", "\u06a9").replace(/[\u0649\u064a]/g, "\u06cc");
  if (hasElisions) spelling = spelling.replace(/[\u02bc\u2019]/g, "'");
  if (tokenizer === "words") spelling = spelling.replace(/(?<=[\p{L}\p{N}_])\u2019(?=[\p{L}\p{N}_])/gu, "'");
  if (tokenizer === "words") spelling = spelling.replace(/(?<=[\u05d0-\u05ea])\u05f4(?=[\u05d0-\u05ea])/g, '"');
  return spelling.split(/\s+/).join("_");
}

// Puts a space after each elided word that the run counted or left out, such as the l' of l'homme.
function withElisionsSplit(text) {
  const isToken = (spelling) => wordSpelt.has(spelling) || lexicon.stopwords.includes(spelling);
  const split = (start) => (hasElisions && isToken(normalized(start)) ? `${start} ` : start);
  return text.replace(/[\p{L}\p{M}]+['\u02bc\u2019](?=[\p{L}\p{N}])/gu, split);
}

function findWord(text) {
  const spellings = [text, normalized(text), normalized(withElisionsSplit(text))];
  return wordSpelt.get(spellings.find((spelling) => wordSpelt.has(spelling))) ?? null;
}

// Returns the words on the map that are nearest to one that is not on it. An unlisted word, or one without a vector, has none.
function landmarksOf(word) {
  if (word >= lexicon.listed) return [];
  const { each, none } = data.map.landmarks;
  const spotAt = (at) => landmarkBytes.charCodeAt(2 * at) + 256 * landmarkBytes.charCodeAt(2 * at + 1);
  const spots = Array.from({ length: each }, (_, rank) => spotAt(word * each + rank));
  return spots.filter((spot) => spot !== none).map((spot) => data.map.words[spot]);
}
