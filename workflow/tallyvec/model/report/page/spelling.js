// This suggests near spellings for a word that is not there.
const MOST_SUGGESTIONS = 6;
const MOST_EDITS = 2;
const TWO_EDITS_FROM = 5; // letters; shorter words are within two edits of too many others
const SHORTEST_STEM = 3;
const STEM_COST = 1.5; // in edits, of a word that is a prefix of what was typed, or has that as a prefix

// Hangul syllables are split into letters, so that one wrong letter counts as one edit.
const decomposed = (spelling) => spelling.toLowerCase().normalize("NFD");
let allDecomposed = null;

function nearSpellings(text) {
  allDecomposed ??= lexicon.words.map(decomposed);
  const typed = decomposed(normalized(text));
  const allowed = typed.length < TWO_EDITS_FROM ? 1 : MOST_EDITS;
  const found = [];
  allDecomposed.forEach((known, word) => {
    const cost = Math.min(editDistance(typed, known, allowed), sharesStem(typed, known) ? STEM_COST : Infinity);
    if (cost < Infinity) found.push({ word, cost });
  });
  found.sort((one, other) => one.cost - other.cost); // stable, so the more frequent come first
  const parts = partsOf(text).map(findWord).filter((word) => word !== null);
  return [...new Set([...parts, ...found.map(({ word }) => word)])].slice(0, MOST_SUGGESTIONS);
}

// Returns roughly the tokens that the run would make of a text.
function partsOf(text) {
  const isBySpaces = isImported || data.config.tokenize.tokenizer === "whitespace";
  const words = /[\p{L}\p{M}\p{N}_]+(?:(?:['\u2019]|(?<=\d)[.,](?=\d))[\p{L}\p{M}\p{N}_]+)*/gu;
  return withElisionsSplit(text).match(isBySpaces ? /\S+/g : words) ?? [];
}

function sharesStem(typed, known) {
  const isLongEnough = known.length >= Math.max(SHORTEST_STEM, typed.length / 2);
  return known.startsWith(typed) || (isLongEnough && typed.startsWith(known));
}

// Returns the edit distance, with a swap as one edit, or Infinity if it is more than allowed.
function editDistance(one, other, allowed) {
  if (Math.abs(one.length - other.length) > allowed) return Infinity;
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  if (at === one.length && at === other.length) return 0;
  if (!allowed) return Infinity;
  const after = (skipped, otherSkipped) => editDistance(one.slice(at + skipped), other.slice(at + otherSkipped), allowed - 1);
  const isSwap = one[at] === other[at + 1] && one[at + 1] === other[at];
  return 1 + Math.min(after(1, 1), after(1, 0), after(0, 1), isSwap ? after(2, 2) : Infinity);
}
