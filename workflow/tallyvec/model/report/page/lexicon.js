// The words that the page knows. A word is its number in this list, and a spot is its number on the map.
const lexicon = data.lexicon;
const wordSpelt = new Map(lexicon.words.map((spelling, word) => [spelling, word]));
const spotOf = new Map(data.map.words.map((word, spot) => [word, spot]));
const landmarkBytes = atob(data.map.landmarks.base64);

// As the corpus's tokens were: see `normalize_word`.
function normalized(text) {
  const { normalize = "nfc", lowercase, tokenizer } = data.config.tokenize;
  let spelling = text.replaceAll("\u00ad", "").normalize(normalize.toUpperCase()).trim();
  if (lowercase) spelling = lowercase === "turkish" ? spelling.toLocaleLowerCase("tr") : spelling.toLowerCase();
  if (tokenizer === "words") spelling = spelling.replace(/(?<=[\p{L}\p{N}_])\u2019(?=[\p{L}\p{N}_])/gu, "'");
  return lexicon.has_phrases ? spelling.split(/\s+/).join("_") : spelling;
}

const findWord = (text) => wordSpelt.get(text) ?? wordSpelt.get(normalized(text)) ?? null;

// For a word off the map, the nearest words on it. One without a vector has none, and of an unlisted one it is not known.
function landmarksOf(word) {
  if (word >= lexicon.listed) return [];
  const { each, none } = data.map.landmarks;
  const spotAt = (at) => landmarkBytes.charCodeAt(2 * at) + 256 * landmarkBytes.charCodeAt(2 * at + 1);
  const spots = Array.from({ length: each }, (_, rank) => spotAt(word * each + rank));
  return spots.filter((spot) => spot !== none).map((spot) => data.map.words[spot]);
}
