// What a reader may have meant by a word that is not there.
const MOST_SUGGESTIONS = 6;
const MOST_SLIPS = 2;
const TWO_SLIPS_FROM = 5; // letters; shorter words are within two slips of too many others
const SHORTEST_STEM = 3;
const STEM_COST = 1.5; // in slips, of a word that begins what was typed or is begun by it

// In single letters, so that a slip in one letter of a Hangul syllable is a small one.
const decomposed = (spelling) => spelling.toLowerCase().normalize("NFD");
let allDecomposed = null;

function nearSpellings(text) {
  allDecomposed ??= lexicon.words.map(decomposed);
  const typed = decomposed(normalized(text));
  const allowed = typed.length < TWO_SLIPS_FROM ? 1 : MOST_SLIPS;
  const found = [];
  allDecomposed.forEach((known, word) => {
    const cost = Math.min(slipsBetween(typed, known, allowed), sharesStem(typed, known) ? STEM_COST : Infinity);
    if (cost < Infinity) found.push({ word, cost });
  });
  found.sort((one, other) => one.cost - other.cost); // stable, so the more frequent come first
  const parts = partsOf(text).map(findWord).filter((word) => word !== null);
  return [...new Set([...parts, ...found.map(({ word }) => word)])].slice(0, MOST_SUGGESTIONS);
}

// Roughly the tokens that the run would make of a text.
function partsOf(text) {
  const isBySpaces = isImported || data.config.tokenize.tokenizer === "whitespace";
  return text.match(isBySpaces ? /\S+/g : /[\p{L}\p{M}\p{N}_]+(?:(?:['\u2019]|(?<=\d)[.,](?=\d))[\p{L}\p{M}\p{N}_]+)*/gu) ?? [];
}

function sharesStem(typed, known) {
  const isLongEnough = known.length >= Math.max(SHORTEST_STEM, typed.length / 2);
  return known.startsWith(typed) || (isLongEnough && typed.startsWith(known));
}

// The letters added, dropped, changed or swapped, or Infinity if they are more than allowed.
function slipsBetween(one, other, allowed) {
  if (Math.abs(one.length - other.length) > allowed) return Infinity;
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  if (at === one.length && at === other.length) return 0;
  if (!allowed) return Infinity;
  const after = (skipped, otherSkipped) => slipsBetween(one.slice(at + skipped), other.slice(at + otherSkipped), allowed - 1);
  const isSwap = one[at] === other[at + 1] && one[at + 1] === other[at];
  return 1 + Math.min(after(1, 1), after(1, 0), after(0, 1), isSwap ? after(2, 2) : Infinity);
}
